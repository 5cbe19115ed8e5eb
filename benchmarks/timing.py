"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

MCPCONF, PYTEST = (str(Path(sys.executable).with_name(name)) for name in ("mcpconf", "pytest"))


def seconds(commands: Sequence[Sequence[str]], rounds: int, folder: str | None = None) -> list[float]:
    """The median time of each command. They take turns, so that a busy machine slows them alike."""

    def once(command: Sequence[str]) -> float:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode not in (0, 1):  # 1 is a verdict
            sys.exit(f"{command[0]} could not run:\n{done.stdout}{done.stderr}")
        return time.perf_counter() - start

    return [median(times) for times in zip(*([*map(once, commands)] for _ in range(rounds)), strict=True)]
