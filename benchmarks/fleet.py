"""How a run's time and memory grow with the number of targets, and what two workers gain.

Usage: python benchmarks/fleet.py [SMALL LARGE]
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

MCPCONF = [sys.executable, "-m", "pytest_mcpconf"]


def resident(process: psutil.Process) -> int:
    """Of the harness, its workers and the servers that are up, together."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                # A child that has not yet become its own program shows its parent's memory.
                if member is process or member.cmdline() != member.parent().cmdline():
                    total += member.memory_info().rss
    return total


def measure(size: int, *options: str) -> tuple[float, list[tuple[str, ...]]]:
    server = {"command": MCPCONF[0], "args": [*MCPCONF[1:], "serve"]}
    with tempfile.TemporaryDirectory() as folder:
        fleet = {"mcpServers": {f"server{number}": server for number in range(size)}}
        Path(folder, "fleet.json").write_text(json.dumps(fleet))
        command = [*MCPCONF, "check", "file:fleet.json#*", "--mcp-report=report", *options]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, resident(process))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - began
        results = json.loads(Path(folder, "report", "report.json").read_text())["results"]
    if any(result["status"] in ("fail", "error") for result in results):
        sys.exit("The reference servers did not pass, so the figures would mean nothing.")
    print(f"{size:4} targets {' '.join(options):5}{len(results):7} results {seconds:7.1f} s {peak / 1e6:5.0f} MB")
    return seconds, [(r["target"], r["revision"], r["id"], r["status"]) for r in results]


def main() -> None:
    small, large = map(int, sys.argv[1:] or (10, 100))
    few, _ = measure(small)
    many, serial = measure(large)
    spread, parallel = measure(large, "-n", "2")
    print(f"{large} targets take {many / few:.1f} times as long as {small}")
    print(f"-n 2 is {many / spread:.2f} times as fast, with {'equal' if serial == parallel else 'DIFFERENT'} verdicts")


if __name__ == "__main__":
    main()
