"""What a `fuzz.*` check is handed."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import anyio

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
from .values import Pool

_DRAWN_AT_ONCE = 2000
_CORNERS_AN_EXAMPLE = 3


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
            self.bench.memory = self.usual.memory
            known = {fault.kind for fault in await self.bench.breaches()}
            self.bench.passive = [check for check in self.bench.passive if check.id not in known]
            self._offer = offer
            await self.bench.close()
        return self._offer

    async def search(self, *pools: Pool, examples: int = 0) -> str:
        """Try so many inputs of each pool, and its corner cases. Raises the gravest finding, or says how much held."""
        bench, examples = self.bench, examples or self.settings.fuzz
        deadline = anyio.current_time() + limits.FUZZ_SECONDS + examples / limits.FUZZ_RATE
        origins: dict[str, Origin] = {}  # by the text of each input tried
        sightings: list[Sighting] = []
        judged, hurried = 0, False
        for origin, turns_left in self._turns(pools, examples):
            if (now := anyio.current_time()) > deadline or any(not each.fault.level for each in sightings):
                hurried = True
                break
            for case in await in_thread(partial(drawn, *origin)):
                if case.text in origins:
                    continue
                origins[case.text] = origin
                STATUS.show(
                    f"{self.asking}: input {len(origins)}, at most {deadline - anyio.current_time():.0f} s more"
                )
                if fault := await bench.play(case):
                    raise await self._finding(Sighting(fault, bench.history), origins)
                judged += bench.judged
                if bench.spoiled or bench.is_full:
                    sightings += await self._end_session()
                if anyio.current_time() > now + (deadline - now) / turns_left:  # a slow tool gets only its share
                    hurried = True
                    break
        if sightings := sightings + await self._end_session():
            raise await self._finding(min(sightings, key=lambda each: gravity(each.fault)), origins)
        if not judged:
            raise Untested(f"none of {len(origins)} inputs got as far as an answer")
        return f"held on {judged} inputs" + ("; time ran out for others" if hurried else "")

    def _turns(self, pools: Sequence[Pool], examples: int) -> Iterator[tuple[Origin, int]]:
        """Generated inputs come before corner cases, because only they shrink."""
        for start in range(0, examples, _DRAWN_AT_ONCE):
            count, seed = min(examples - start, _DRAWN_AT_ONCE), f"{self.seed} {start}"
            lap = [Origin(pool.generated, seed, count) for pool in pools]
            if not start:
                lap += [Origin(pool.any_corner(), seed, _CORNERS_AN_EXAMPLE * count) for pool in pools if pool.corners]
            yield from zip(lap, range(len(lap), 0, -1), strict=True)

    async def _end_session(self) -> list[Sighting]:
        bench, history = self.bench, self.bench.history
        if not history:
            return []
        faults = [fault] if (fault := await bench.settle()) else await bench.breaches()
        await bench.close()  # so that a finding does not depend on which checks ran before
        return [Sighting(fault, history) for fault in faults[:1]]

    async def _finding(self, sighting: Sighting, origins: Mapping[str, Origin]) -> Exception:
        investigation = Investigation(self.bench, *sighting)
        STATUS.show(f"{self.asking}: shrinking a finding")
        try:
            await investigation.run(origins)
        except Unreachable:
            investigation.remark = "not shrunk, as the server did not come back"
        await self.bench.close()
        return investigation.verdict()
