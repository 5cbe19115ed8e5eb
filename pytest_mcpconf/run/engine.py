"""Runs the subjects on an event loop of its own, out of reach of the project's async plugins."""

import signal
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any, TypeVar

import anyio
import anyio.abc
import pytest
from anyio.from_thread import start_blocking_portal

from ..evidence import conclude
from ..results import Result, Survey
from ..runner import explained
from ..settings import Settings
from ..subject import Case, Subject

T = TypeVar("T")
_SURVEYS_AT_ONCE = 3


class Engine:
    def __init__(self, config: pytest.Config, settings: Settings, subjects: list[Subject]) -> None:
        self.config, self.settings, self.subjects = config, settings, subjects
        self.seed = settings.seed  # empty unless something is fuzzed
        self.surveys: dict[str, Survey] = {}  # by the subject's name
        handed_down = getattr(config, "workerinput", None)
        self.is_worker = handed_down is not None
        if handed_down:
            self.surveys = {name: Survey(**fields) for name, fields in handed_down["mcpconf"].items()}
        self._results: dict[tuple[str, str, str], Future[Result]] = {}
        self._cleanup = ExitStack()
        self._one_at_a_time = anyio.Lock()
        self._work: set[anyio.CancelScope] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._cleanup.enter_context(_handling(signal.SIGTERM, signal.default_int_handler))  # so that it too cleans up
        self._portal = self._cleanup.enter_context(start_blocking_portal())
        self.tasks = self._cleanup.enter_context(self._portal.wrap_async_context_manager(background_tasks()))
        self._cleanup.callback(self._stop)
        if not self.is_worker:
            self.call(self._survey_all)

    def pytest_unconfigure(self) -> None:
        self._cleanup.close()

    def _stop(self) -> None:
        """End all that was started. A second Ctrl-C must not cut that short."""
        with _handling(signal.SIGINT, signal.SIG_IGN), _handling(signal.SIGTERM, signal.SIG_IGN):
            self._portal.call(self._release)

    def call(self, function: Callable[..., Coroutine[Any, Any, T]], *arguments: object) -> T:
        """Run something on the engine's loop, and wait for it."""
        future: Future[T] = self._portal.start_task_soon(self._cancellable, function, *arguments)
        return future.result()

    def result(self, subject: Subject, case: Case, selected: Callable[[], Sequence[Case]]) -> Result:
        """The first case asked for starts all the selected ones of its subject, since they share sessions."""
        key = subject.name, case.revision, case.check.id
        if key not in self._results:
            cases = selected()
            self._results |= {(subject.name, case.revision, case.check.id): Future() for case in cases}
            self._portal.start_task_soon(self._cancellable, self._run, subject, cases)
        return self._results[key].result()

    async def _cancellable(self, function: Callable[..., Coroutine[Any, Any, T]], *arguments: object) -> T:
        with anyio.CancelScope() as scope:
            self._work.add(scope)
            try:
                return await function(*arguments)
            finally:
                self._work.remove(scope)
        raise InterruptedError

    async def _survey_all(self) -> None:
        keep_open = len(self.subjects) == 1 and not self.config.getoption("numprocesses", None)
        turns = anyio.Semaphore(_SURVEYS_AT_ONCE)

        async def survey(group: str) -> None:
            async with turns:
                for subject in self.subjects:
                    if subject.group == group:
                        self.surveys[subject.name] = await subject.survey(self.tasks)
                        if not keep_open:
                            await subject.release()

        async with anyio.create_task_group() as surveying:
            for group in dict.fromkeys(subject.group for subject in self.subjects):
                surveying.start_soon(survey, group)

    async def _run(self, subject: Subject, cases: Sequence[Case]) -> None:
        def report(result: Result) -> None:
            self._results[subject.name, result.revision, result.id].set_result(result)

        fault: Exception = LookupError("no result was reported")
        async with self._one_at_a_time:
            try:
                await subject.run(self.surveys[subject.name], cases, report, self.tasks)
            except Exception as error:
                fault = error
            await subject.release()
        for case in cases:
            if not self._results[subject.name, case.revision, case.check.id].done():
                report(conclude(subject.name, case.revision, case.check, explained(fault), subject.masker))

    async def _release(self) -> None:
        for scope in self._work:
            scope.cancel()
        with anyio.move_on_after(15):
            while self._work:
                await anyio.sleep(0.002)
        for subject in self.subjects:
            await subject.release()


@asynccontextmanager
async def background_tasks() -> AsyncIterator[anyio.abc.TaskGroup]:
    async with anyio.create_task_group() as tasks:
        yield tasks
        tasks.cancel_scope.cancel()


@contextmanager
def _handling(number: int, handler: Any) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, number, signal.signal(number, handler))
        yield
