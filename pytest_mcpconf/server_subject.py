"""A server as the subject of a run."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
import anyio.abc

from .catalogue import Check, Stage, catalogue, run_order, tour_steps
from .configuration import FIELDS, expand, split_header
from .descriptors.specs import resolve
from .descriptors.targets import command_target
from .errors import Unreachable, UsageError
from .evidence import conclude, curl, log_tail
from .host import Host
from .masking import Masker, inert, variable_for
from .results import Result, Survey
from .revisions import LEGACY, MODERN
from .runner import Ending, run_checks
from .server import Server
from .settings import Settings, option_name
from .subject import Case
from .survey import Surveyor
from .target import Target
from .transports.records import Exchange
from .verdicts import Breach

_TOKENS = ("wrong_audience_token", "under_scoped_token")


def server_subjects(settings: Settings, folder: Path | None = None) -> list["ServerSubject"]:
    """`folder` is that of the settings file, where the targets come from one."""
    inputs = {name: expand(value, "--mcp-input")[0] for name, _, value in (e.partition("=") for e in settings.input)}
    found: dict[str, tuple[str, Target]] = {}
    for spec in dict.fromkeys(settings.target):
        elsewhere = folder and folder != Path.cwd()
        located = f"file:{folder / spec[5:]}" if folder and elsewhere and spec.startswith("file:") else spec
        for target in resolve(located, inputs):
            name = target.name if target.name not in found else f"{target.name} ({len(found) + 1})"
            found[name] = located, replace(target, name=name, cwd=target.cwd or (str(folder) if elsewhere else None))
    urls = [name for name, (_, target) in found.items() if target.url]
    if settings.start and (not urls or len(settings.start) not in (1, len(urls))):
        raise UsageError("--mcp-start needs a URL as the target: give one command for all the URLs, or one for each")
    starts = dict(zip(urls, settings.start * len(urls), strict=False))
    return [ServerSubject(spec, target, settings, starts.get(name, "")) for name, (spec, target) in found.items()]


class ServerSubject:
    def __init__(self, spec: str, target: Target, settings: Settings, start: str) -> None:
        self._start = command_target(start) if start else None
        secrets = target.hidden + (self._start.hidden if self._start else [])
        headers = dict(target.headers)
        for name, written in map(split_header, settings.header):
            headers = {known: value for known, value in headers.items() if known.lower() != name.lower()}
            headers[name] = expand(written, f"--mcp-header '{name}'")[0]
            if not headers[name].isprintable():
                raise UsageError(f"--mcp-header '{name}' holds a line break or another control character")
        tokens = {key: expand(getattr(settings, key), option_name(key))[0] for key in _TOKENS}
        secrets += [(variable_for(name), value) for name, value in (headers | tokens).items()]
        self.masker = Masker(secrets)
        self.target = replace(target, headers=headers)
        self.settings = replace(settings, **tokens)  # type: ignore[arg-type]
        self.name = inert(target.name)
        self.group = self.masker.mask(start) or self.name
        self.options = _options(spec, target, replace(settings, start=(start,) if start else ()), self.masker)
        self._host: Host | None = None
        self._open: dict[str, Server] = {}

    def host(self, tasks: anyio.abc.TaskGroup) -> Host:
        self._host = self._host or Host(self.target, self.settings, self._start, self.masker, tasks)
        return self._host

    async def survey(self, tasks: anyio.abc.TaskGroup) -> Survey:
        if self.target.problem:
            return Survey(error=self.target.problem)
        surveyor = Surveyor(self.host(tasks))
        survey, self._open = surveyor.survey, surveyor.servers
        try:
            await surveyor.run()
        except Unreachable as error:
            survey.error, survey.log = self.masker.show(str(error), 1200), log_tail(error.log, self.masker)
            if survey.locked:
                survey.transport = surveyor.host.transport
                survey.revisions = [r for r in self.settings.revision if r != "all"] or [MODERN]
            else:
                await self.release()
        return survey

    def cases(self, survey: Survey) -> list[Case]:
        checks = [check for check in catalogue().values() if not survey.locked or check.id.startswith("auth.")]
        return [Case(c, revision) for revision in survey.revisions for c in checks if self._binds(c, revision, survey)]

    def _binds(self, check: Check, revision: str, survey: Survey) -> bool:
        if check.role != "server" or (check.when and not check.when(self.target, self.settings)):
            return False
        # 2024-11-05 has no Streamable HTTP. A server that pairs the two still owes that transport's first rules.
        if revision == LEGACY[0] and check.on == ("http",) and LEGACY[1] not in survey.spoken:
            revision = LEGACY[1]
        return check.binds(revision, survey.transport)

    async def run(
        self, survey: Survey, cases: Sequence[Case], report: Callable[[Result], None], tasks: anyio.abc.TaskGroup
    ) -> None:
        host = self.server(survey, MODERN, tasks).host
        fuzzed = [case for case in cases if case.check.stage == Stage.FUZZ]
        cases = [case for case in cases if case.check.stage != Stage.FUZZ]
        revisions = [revision for revision in survey.revisions if any(case.revision == revision for case in cases)]
        halt: Ending = None

        async def run_revision(revision: str) -> Ending:
            chosen = {case.check for case in cases if case.revision == revision}
            server = self._open.get(revision) or self.server(survey, revision, tasks)
            server.survey, self._open[revision] = survey, server

            def finish(check: Check, ending: Ending) -> None:
                if check in chosen:
                    report(self._result(server, check, ending))

            if halt:
                for check in chosen:
                    finish(check, halt)
            return halt or await run_checks(server, self._steps(chosen, revision, survey), finish)

        async with anyio.create_task_group() as running:
            for revision in revisions:
                if host.transport == "stdio" and not host.exclusive:  # each has processes of its own
                    running.start_soon(run_revision, revision)
                else:
                    halt = await run_revision(revision)
        if fuzzed:
            await self._fuzz(survey, fuzzed, report, tasks)

    async def _fuzz(
        self, survey: Survey, cases: Sequence[Case], report: Callable[[Result], None], tasks: anyio.abc.TaskGroup
    ) -> None:
        """Last of all and in sessions of its own, so that no other verdict depends on it."""
        from .fuzzing.run import run_fuzzing  # Hypothesis is slow to import

        def finish(revision: str, check: Check, ending: Ending) -> None:
            report(conclude(self.name, revision, check, ending, self.masker))

        while self._open:
            await self._open.popitem()[1].leave(gently=False)
        for revision in survey.revisions:
            chosen = [case.check for case in cases if case.revision == revision]
            passive = [c for c in catalogue().values() if c.passive and self._binds(c, revision, survey)]
            await run_fuzzing(partial(self.server, survey, revision, tasks), chosen, passive, partial(finish, revision))

    def server(self, survey: Survey, revision: str, tasks: anyio.abc.TaskGroup) -> Server:
        """A session that is not yet open."""
        host = self.host(tasks)
        host.transport, host.exclusive = survey.transport, bool(survey.facts.get("exclusive"))  # type: ignore[assignment]
        server = Server(host, revision)
        server.survey = survey
        return server

    def _steps(self, chosen: set[Check], revision: str, survey: Survey) -> list[Check]:
        """A passive check sees the same traffic whatever else is selected: that of every ordinary step."""
        ordinary = [c for c in (*catalogue().values(), *tour_steps()) if not c.passive and not c.when]
        if any(check.passive for check in chosen) and not survey.locked:
            chosen = chosen | {check for check in ordinary if self._binds(check, revision, survey)}
        return sorted(chosen, key=run_order)

    def _result(self, server: Server, check: Check, ending: Ending) -> Result:
        result = conclude(self.name, server.revision, check, ending, self.masker)
        last = ending.evidence[-1] if isinstance(ending, Breach) and ending.evidence else None
        if isinstance(last, Exchange) and server.transport == "http" and not server.session_id:
            result.repeat = list(filter(None, [curl(last, self.target, self.masker)]))
        return result

    async def release(self) -> None:
        with anyio.CancelScope(shield=True):
            servers, host, self._open, self._host = self._open, self._host, {}, None
            for server in servers.values():
                await server.leave(gently=False)
            if host:
                await host.close()


def _options(spec: str, target: Target, settings: Settings, masker: Masker) -> list[str]:
    """A variable stands wherever a secret did."""
    if spec.startswith("file:"):
        words = [f"--mcp-target={shlex.quote(target.name)}"]
    elif target.secrets or target.env or target.headers:
        words = ['--mcp-target="$MCP_TARGET"']
    else:
        words = [f"--mcp-target={shlex.quote(spec)}"]
    for key, details in FIELDS.items():
        value = getattr(settings, key)
        if not (details.get("bound") or key in ("input", "timeout", "start_timeout", "fuzz")) or value == getattr(
            Settings, key
        ):
            continue
        for item in value if isinstance(value, tuple) else [value]:
            if key in ("header", "input") and not re.fullmatch(r"[^:=]*[:=] *(\w+ )?\$\{\w+\}", item):
                name, separator = re.split(r"(: *|=)", item, maxsplit=1)[:2]
                item = f"{name}{separator}${{{variable_for(name)}}}"
            elif key in _TOKENS and not re.fullmatch(r"\$\{\w+\}", item):
                item = f"${{{key.upper()}}}"
            words.append(option_name(key) + ("" if item is True else f"={shlex.quote(masker.mask(str(item)))}"))
    words += [f"--hypothesis-seed={shlex.quote(settings.seed)}"] * bool(settings.fuzz)
    return [inert(word) for word in words]
