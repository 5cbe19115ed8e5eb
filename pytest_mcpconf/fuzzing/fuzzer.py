"""What a `fuzz.*` check is handed."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import anyio
from hypothesis.strategies import SearchStrategy

from .. import limits
from ..errors import Unreachable
from ..progress import STATUS
from ..server import Server
from ..threads import in_thread
from ..verdicts import Breach, Untested
from .bench import Bench, Fault, gravity
from .cases import Input
from .findings import Investigation, Origin
from .liveness import carries_on
from .offer import Offer
from .search import drawn

_DRAWN_AT_ONCE = 2000
Strategies = Mapping[str, SearchStrategy[Input]]


class Sighting(NamedTuple):
    fault: Fault
    history: list[Input]  # the session's, up to the fault


class Fuzzer:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.usual = bench, bench.server  # `usual` is a session that got no fuzz, once `offer` has run
        self.settings = bench.server.settings
        self.asking = ""  # the id of the check that is running
        self._offer: Offer | None = None

    @property
    def seed(self) -> str:
        return f"{self.settings.seed} {self.asking}"

    async def offer(self, ask: Callable[[Server], Awaitable[Offer]]) -> Offer:
        """Ask once. This is also the control: what the server breaks with no fuzz is the ordinary checks' to report."""
        if not self._offer:
            await self.bench.renew()
            self.usual = self.bench.server
            try:
                offer = await ask(self.usual)
                await carries_on(self.usual)
            except Breach as breach:
                raise Untested(f"the server fails before any fuzzing ({breach})") from None
            known = {fault.kind for fault in await self.bench.breaches()}
            self.bench.passive = [check for check in self.bench.passive if check.id not in known]
            self._offer = offer
        return self._offer

    async def search(self, strategies: Strategies, examples: int = 0) -> str:
        """Try so many inputs of each strategy. Raises the gravest finding, or says how much held."""
        examples = examples or self.settings.fuzz
        began, origins, judged = anyio.current_time(), dict[str, Origin](), 0
        deadline = began + limits.FUZZ_SECONDS + examples / limits.FUZZ_RATE
        sightings: list[Sighting] = []
        hurried = False
        if self.bench.history:
            await self.bench.close()  # so that a finding does not depend on which checks ran before
        for origin, turns_left in self._rounds(strategies, examples):
            now = anyio.current_time()
            if (hurried := hurried or now > deadline) and now > deadline:
                break
            turn_ends = now + (deadline - now) / turns_left
            for case in await in_thread(partial(drawn, *origin)):
                if case.text in origins:
                    continue
                origins[case.text] = origin
                STATUS.show(f"{self.asking}: input {len(origins)} of at most {examples * len(strategies)}")
                if fault := await self.bench.play(case):
                    raise await self._finding(Sighting(fault, self.bench.history), origins)
                judged += self.bench.judged
                if self.bench.spoiled or self.bench.is_full:
                    sightings += await self._end_session()
                if anyio.current_time() > turn_ends:
                    hurried = True
                    break
            if len(self.bench.history) >= _DRAWN_AT_ONCE / 2:
                sightings += await self._end_session()
            if any(not sighting.fault.level for sighting in sightings):
                break
        if sightings := sightings + await self._end_session():
            raise await self._finding(min(sightings, key=lambda sighting: gravity(sighting.fault)), origins)
        if not judged:
            raise Untested(f"none of {len(origins)} inputs got as far as an answer")
        return f"held on {judged} inputs" + (", when its time was up" if hurried else "")

    def _rounds(self, strategies: Strategies, examples: int) -> Iterator[tuple[Origin, int]]:
        for start in range(0, examples, _DRAWN_AT_ONCE):
            for index, (name, strategy) in enumerate(strategies.items()):
                origin = Origin(strategy, f"{self.seed} {name} {start}", min(examples - start, _DRAWN_AT_ONCE))
                yield origin, len(strategies) - index

    async def _end_session(self) -> list[Sighting]:
        bench, history = self.bench, self.bench.history
        if not history:
            return []
        faults = [fault] if (fault := await bench.settle()) else await bench.breaches()
        bench.spoiled, bench.history = True, []
        return [Sighting(fault, history) for fault in faults[:1]]

    async def _finding(self, sighting: Sighting, origins: Mapping[str, Origin]) -> Exception:
        investigation = Investigation(self.bench, *sighting)
        STATUS.show(f"{self.asking}: shrinking a finding")
        try:
            await investigation.run(origins)
        except Unreachable:
            investigation.remark = "not shrunk, as the server did not come back"
        return investigation.verdict()
