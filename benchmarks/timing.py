"""What the benchmarks share."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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


@contextmanager
def serving(*command: str) -> Iterator[str]:
    """The URL of an HTTP server that takes its port as the last argument."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()
