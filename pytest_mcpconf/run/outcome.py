"""Gathers the results of a run, sets the exit status and writes the reports."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from ..gate import Gate, Standing
from ..results import Result
from .engine import Engine


class Outcome:
    def __init__(self, engine: Engine, gate: Gate) -> None:
        self._engine = engine
        self.results: list[tuple[Result, Standing]] = []
        self._others_failed = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if carried := getattr(report, "mcpconf", None):
            self.results.append((Result(**carried["result"]), carried["standing"]))
        else:
            self._others_failed |= report.failed

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = self._exit_status(session)
        if folder := self._engine.settings.report:
            Path(folder).mkdir(parents=True, exist_ok=True)
            report = {"format": 1, "results": [asdict(result) for result, _ in self.results]}
            Path(folder, "report.json").write_text(json.dumps(report, indent=1), encoding="utf-8")

    def _exit_status(self, session: pytest.Session) -> int:
        surveys = self._engine.surveys
        if session.config.getoption("collectonly"):
            return 3 if any(survey.error for survey in surveys.values()) else int(session.exitstatus)
        # Behind a refused token too little was seen to say that the gate fails.
        standings = {standing for result, standing in self.results if not surveys[result.target].locked}
        if "failed" in standings or self._others_failed:
            return 1
        unreachable = "error" in standings or any(survey.error for survey in surveys.values())
        judged = any(result.status in ("pass", "fail") for result, _ in self.results)
        return 3 if unreachable or not judged else 0
