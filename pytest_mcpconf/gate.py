"""Decides which results fail a run."""

from typing import Literal

from .catalogue import catalogue
from .configuration import suggestion
from .errors import UsageError
from .results import LEVELS, Result
from .settings import Settings

Standing = Literal["passed", "failed", "warned", "not-applicable", "untested", "error"]


class Gate:
    def __init__(self, settings: Settings) -> None:
        known = [*(level.lower() for level in LEVELS), *catalogue()]
        words = {word.lower() for word in settings.fail_on}
        if unknown := sorted(words.difference(known)):
            raise UsageError(
                f"--mcp-fail-on takes must, should, advice or a check's id, not `{unknown[0]}`"
                + suggestion(unknown[0], known)
            )
        lowest = max((index for index, level in enumerate(LEVELS) if level.lower() in words), default=0)
        self._gating = {*LEVELS[: lowest + 1], *words}

    def standing(self, result: Result) -> Standing:
        """What the result means for this run."""
        if result.status == "fail":
            return "failed" if self._gating & {result.level, result.id} else "warned"
        return "passed" if result.status == "pass" else result.status
