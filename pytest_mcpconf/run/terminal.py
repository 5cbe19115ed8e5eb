"""What a run prints."""

from collections import Counter
from typing import TYPE_CHECKING

import pytest

from ..results import Result
from .engine import Engine
from .outcome import Outcome

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

_TRANSPORTS = {"http": "Streamable HTTP", "sse": "HTTP+SSE"}
_LETTERS = {"warned": "w", "untested": "u", "not-applicable": "-", "error": "E"}
_HINTS = 3


def describe(result: Result) -> str:
    """A failure or an error, in full."""
    if result.status != "fail":
        return "\n".join([f"{result.target}: {result.message}", *(f"  {line}" for line in result.exchange)])
    revision = f"  [{result.revision}]" if result.revision else ""
    advice = [("fix", result.fix), ("spec", result.spec), *(("repeat", command) for command in result.repeat)]
    paragraphs = [
        [f"{result.level}  {result.id}{revision}", result.rule],
        [f"  expected  {result.expected}", f"  received  {result.received}"],
        [f"  {line}" for line in result.exchange],
        [f"  {label:8}{text}" for label, text in advice if text],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


class Terminal:
    def __init__(self, engine: Engine, outcome: Outcome) -> None:
        self._engine, self._outcome = engine, outcome

    def pytest_report_header(self) -> list[str]:
        lines = []
        for subject in self._engine.subjects:
            survey = self._engine.surveys[subject.name]
            found = [f"{survey.name} {survey.version}".strip(), _TRANSPORTS.get(survey.transport, survey.transport)]
            found.append(f"speaks {', '.join(survey.spoken)}" if survey.spoken else "")
            summary = "not reached" if survey.error else ", ".join(filter(None, found))
            lines.append(f"mcpconf: {subject.name}" + (f": {summary}" if summary else ""))
        if self._engine.seed:
            lines.append(f"mcpconf: fuzzing with --hypothesis-seed={self._engine.seed}")
        return lines

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
        carried = getattr(report, "mcpconf", None)
        if not carried or (standing := carried["standing"]) not in _LETTERS:
            return None
        if carried["repeated"]:
            return "not run", "s", ("NOT RUN", {"yellow": True})
        colour = {"error": {"red": True}, "not-applicable": {"light": True}}.get(standing, {"yellow": True})
        return standing, _LETTERS[standing], (standing.upper(), colour)

    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        results = self._outcome.results
        if warned := [result for result, standing in results if standing == "warned"]:
            terminalreporter.section("WARNINGS: failures below --mcp-fail-on", yellow=True)
            for result in warned:
                terminalreporter.write_sep("_", result.target if len(self._engine.subjects) > 1 else None, yellow=True)
                terminalreporter.line(describe(result))
        if self._engine.config.getoption("collectonly"):
            return
        terminalreporter.section("mcpconf")
        for subject in self._engine.subjects:
            terminalreporter.line(subject.name, bold=True)
            own = [(result, standing) for result, standing in results if result.target == subject.name]
            for revision in sorted({result.revision for result, _ in own}, reverse=True):
                line, colour = _verdict([(r, standing) for r, standing in own if r.revision == revision])
                terminalreporter.line(f"  {revision}  {line}" if revision else f"  {line}", **{colour: True})
            if not own:
                terminalreporter.line("  nothing was judged", red=True)
        for supply, count in Counter(r.supply for r, _ in results if r.supply).most_common(_HINTS):
            terminalreporter.line(f"To test {count} more, add {supply}.")


def _verdict(results: list[tuple[Result, str]]) -> tuple[str, str]:
    counts = Counter(standing for _, standing in results)
    if len(results) == 1 and counts["error"]:
        return f"ERROR  {results[0][0].message}", "red"
    failures = Counter(result.level for result, _ in results if result.status == "fail")
    tally = [
        f"{count} {level} failed" for level, count in sorted(failures.items(), key=lambda pair: "MSA".index(pair[0][0]))
    ]
    tally += [
        f"{counts[key]} {key.replace('-', ' ')}" for key in ("passed", "untested", "not-applicable") if counts[key]
    ]
    tally += [f"{counts['error']} not run"] if counts["error"] else []
    word, colour = "ok", "green"
    if counts["failed"] or counts["error"] or not (counts["passed"] or failures):
        word, colour = "FAILS" if counts["failed"] else "INCOMPLETE", "red"
    return f"{word:5}  {', '.join(tally)}", colour
