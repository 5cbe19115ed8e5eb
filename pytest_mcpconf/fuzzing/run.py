"""Runs the `fuzz.*` checks of one revision, once the ordinary checks are done with the server."""

from collections.abc import Callable, Sequence

from ..catalogue import Check
from ..errors import Unreachable
from ..progress import STATUS
from ..runner import Ending, explained
from ..server import Server
from .bench import Bench
from .fuzzer import Fuzzer


async def run_fuzzing(
    unopened: Callable[[], Server],
    checks: Sequence[Check],
    passive: Sequence[Check],
    report: Callable[[Check, Ending], None],
) -> None:
    fuzzer = Fuzzer(Bench(unopened, passive))
    halt: Ending = None
    try:
        for check in checks:
            fuzzer.asking = check.id
            try:
                ending = halt or await check.function(fuzzer)
            except Unreachable as error:
                ending = halt = error
            except Exception as error:
                ending = explained(error)
            STATUS.clear()
            report(check, ending)
    finally:
        await fuzzer.bench.close()
