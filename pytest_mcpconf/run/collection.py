"""The checks as pytest items. Nodes of our own keep the project's fixtures and collection settings out."""

import re
import shlex
from collections.abc import Generator, Iterator
from dataclasses import asdict
from typing import Any

import pytest

from ..catalogue import catalogue
from ..errors import Unreachable
from ..evidence import conclude
from ..gate import Gate
from ..results import Result
from ..subject import Case, Subject
from ..verdicts import Breach, Untested
from .engine import Engine
from .terminal import describe

ROOT = "mcpconf"


class CheckItem(pytest.Item):
    fixturenames = ()  # hooks written for test functions look here

    def __init__(self, *, subject: Subject, case: Case, engine: Engine, known: Result | None, **node: Any) -> None:
        super().__init__(**node)
        self.subject, self.case, self.engine, self.result = subject, case, engine, known
        self.add_marker(case.check.level_in(case.revision).lower())
        self.add_marker(pytest.mark.filterwarnings("ignore"))

    def runtest(self) -> None:
        result = self.result or self.engine.result(self.subject, self.case, self._selected)
        if not self.result and result.status == "fail":
            revision = [f"--mcp-revision={result.revision}"] if result.revision else []
            result.repeat.append(" ".join(["pytest", *self.subject.options, *revision, shlex.quote(self.nodeid)]))
        self.result = result

    def _selected(self) -> list[Case]:
        items = (item for item in self.session.items if isinstance(item, CheckItem))
        return [item.case for item in items if item.subject is self.subject and not item.result]

    def reportinfo(self) -> tuple[str, int, str]:
        return str(self.config.rootpath / ROOT), 0, self.name


class Checks(pytest.Collector):
    def collect(self) -> Iterator[pytest.Item]:
        return iter(())


class Collection:
    def __init__(self, engine: Engine, gate: Gate) -> None:
        self._engine, self._gate = engine, gate
        self._labels = labels(engine.subjects)
        self._pasted: list[str] = []
        self._collected: list[pytest.Item] = []
        self._errors_shown: set[tuple[str, str]] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        config = session.config
        given = config.args if config.args_source == pytest.Config.ArgsSource.ARGS else []
        self._pasted = [argument for argument in given if argument.startswith(f"{ROOT}::")]
        config.args = [argument for argument in given if argument not in self._pasted]
        self._parent = Checks.from_parent(session, name=ROOT, nodeid=ROOT, path=config.rootpath / ROOT)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            report.result.append(self._parent)
        elif collector is self._parent:
            report.result.extend(self._items())
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """What the surveys found wrong is added after selection, so that no `-k` hides it."""
        yield
        items[:0] = self._findings()
        unmatched = [
            p for p in self._pasted if not any(_matches(item.nodeid, p) for item in (*self._collected, *items))
        ]
        if unmatched and not any(survey.error for survey in self._engine.surveys.values()):
            raise pytest.UsageError(f"no such check for these targets and revisions: {unmatched[0]}")

    def _items(self) -> list[pytest.Item]:
        surveys = self._engine.surveys
        items = [self._item(s, case) for s in self._engine.subjects for case in s.cases(surveys[s.name])]
        self._collected = [i for i in items if not self._pasted or any(_matches(i.nodeid, p) for p in self._pasted)]
        return self._collected

    def _findings(self) -> Iterator[pytest.Item]:
        for subject in self._engine.subjects:
            survey = self._engine.surveys[subject.name]
            if survey.error:
                case = Case(catalogue()["target.reachable"], "")
                ending = Untested(survey.error) if survey.locked else Unreachable(survey.error)
                result = conclude(subject.name, "", case.check, ending, subject.masker)
                result.exchange = survey.log
                yield self._item(subject, case, result)
            for revision in survey.unspoken:
                case = Case(catalogue()["target.revision-spoken"], revision)
                breach = Breach(revision, f"only {', '.join(survey.spoken)}")
                yield self._item(subject, case, conclude(subject.name, revision, case.check, breach, subject.masker))

    def _item(self, subject: Subject, case: Case, known: Result | None = None) -> pytest.Item:
        name = f"{case.check.id}[{'-'.join(filter(None, [self._labels[subject.name], case.revision]))}]"
        return CheckItem.from_parent(
            self._parent, name=name, subject=subject, case=case, engine=self._engine, known=known
        )

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A check raises nothing: its result is written onto the report, which is how it crosses pytest-xdist."""
        report = yield
        if call.when != "call" or call.excinfo or not isinstance(item, CheckItem) or not (result := item.result):
            return report
        standing = "error" if result.id == "target.reachable" else self._gate.standing(result)
        repeated = standing == "error" and (result.target, result.message) in self._errors_shown
        if standing == "error":
            self._errors_shown.add((result.target, result.message))
        report.__dict__["mcpconf"] = {"result": asdict(result), "standing": standing, "repeated": repeated}
        if standing in ("failed", "error") and not repeated:
            report.outcome, report.longrepr = "failed", describe(result)
        elif standing != "passed":
            reason = f"{standing}: {result.message}"
            report.outcome, report.longrepr = "skipped", (str(item.config.rootpath / ROOT), 0, reason)
        return report


def labels(subjects: list[Subject]) -> dict[str, str]:
    """A short name for each subject that is safe in a node id, in a shell and for `-k`."""
    found: dict[str, str] = {}
    for subject in subjects:
        bare = re.sub(r"^(stdio|streamable-http|sse|file):|https?://", "", subject.name)
        label = re.sub(r"[^\w.]+", "_", bare, flags=re.ASCII).strip("_")[-48:] or "target"
        found[subject.name] = f"{label}_{len(found) + 1}" if label in found.values() else label
    return found


def _matches(nodeid: str, pasted: str) -> bool:
    return nodeid == pasted or nodeid.startswith(f"{pasted}[")
