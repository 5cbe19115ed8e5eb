"""A validator under test."""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from ..descriptors.flaws import PLAINEST, URL
from ..descriptors.schema import SCHEME_NAME
from ..revisions import LEGACY, REVISIONS
from .outcomes import Outcome, Unrunnable
from .runners import runner_for

OPEN_ID = {"type": "openIdConnect", "openIdConnectUrl": URL}  # a kind of scheme that takes any scopes


class Validator:
    """Starts nothing until it is asked for a verdict, and asks for each verdict once. Close it, or use `with`."""

    def __init__(self, spec: str, *, wrap: bool = False, timeout: float = 10) -> None:
        self.wrap = wrap
        self._runner = runner_for(spec, timeout, "descriptor.mcpdesc.json" if wrap else "descriptor.json")
        self.parallel = self._runner.parallel
        self.is_command = spec.startswith("cmd:")
        self._threads = ThreadPoolExecutor(self.parallel)
        self._outcomes: dict[str, Outcome] = {}

    @property
    def inputs_judged(self) -> int:
        return len(self._outcomes)

    def text(self, descriptor: object) -> str:
        """What the validator is given."""
        return json.dumps(wrapped(descriptor) if self.wrap else descriptor)

    def judge(self, descriptor: object) -> Outcome:
        text = self.text(descriptor)
        if text not in self._outcomes:
            self._outcomes[text] = self._runner.run(text)
        return self._outcomes[text]

    def judge_all(self, descriptors: Sequence[object]) -> Iterator[Outcome]:
        """Outcomes in order, on every core. Dropping the iterator cancels the runs that have not begun."""
        return self._threads.map(self.judge, descriptors) if self.parallel > 1 else map(self.judge, descriptors)

    def accepts_anything(self) -> bool:
        """The control for every rejection. Raises Unrunnable if the validator never gets as far as judging."""
        outcomes = list(self.judge_all(list(PLAINEST.values())))
        if any(outcome.verdict == "accepted" for outcome in outcomes):
            return True
        if all(outcome.may_not_have_started for outcome in outcomes):
            raise Unrunnable(f"it fails on the plainest descriptors with {outcomes[0].how}\n{outcomes[0].output}")
        return False

    def close(self) -> None:
        self._runner.close()
        self._threads.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def wrapped(descriptor: Any) -> dict[str, Any]:
    """A description that is valid exactly when its one transport is."""

    def listed(member: str) -> list[Any]:
        items = descriptor.get(member) if isinstance(descriptor, dict) else None
        return items if isinstance(items, list) else []

    names = [name for each in listed("security") if isinstance(each, dict) for name in each]
    schemes = {name: OPEN_ID for name in names if not re.search(SCHEME_NAME["not"]["pattern"], name)}
    return {
        "mcpdesc": "0.9.0",
        "info": {"name": "mcpconf", "version": "1"},
        "protocolVersions": [each for each in REVISIONS if each in listed("protocolVersions")] or [LEGACY[-1]],
        "transports": [descriptor],
        **({"securitySchemes": schemes} if schemes else {}),
    }
