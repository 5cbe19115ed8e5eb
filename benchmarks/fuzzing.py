"""Fuzz the `echo` tool of the py2 server with mcpconf and with mcp-fuzzer, which must be on PATH.

MCPCONF_SDKS names the folder that tests/interop/install.sh filled. The server does the counting: distinct arguments
that fit the schema and were answered, over the time from the first such call to the last. Start-up is left out.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from statistics import median

from timing import serving

PY2 = Path(__file__).parent.parent / "tests/interop/servers/py2.py"
COUNTING = """
import json, runpy, sys, time
from mcp.server.mcpserver import MCPServer

log, call_tool = open(sys.argv.pop(1), "a", buffering=1), MCPServer.call_tool

async def counted(self, name, arguments, *more, **options):
    result = await call_tool(self, name, arguments, *more, **options)
    print(json.dumps([time.time(), arguments]), file=log)
    return result

MCPServer.call_tool = counted
sys.argv.pop(0)
runpy.run_path(sys.argv[0])
"""
CASES = {"stdio": 2000, "http": 500}
ROUNDS = 3


def endpoint(transport: str, folder: Path) -> AbstractContextManager[str]:
    (folder / "counting.py").write_text(COUNTING)
    python = f"{os.environ['MCPCONF_SDKS']}/py2/bin/python"
    command = [python, str(folder / "counting.py"), str(folder / "calls"), str(PY2), transport]
    return nullcontext(shlex.join(command)) if transport == "stdio" else serving(*command)


def ours(transport: str, where: str, seed: int) -> list[str]:
    target = f"stdio:{where}" if transport == "stdio" else where
    options = f"--mcp-revision=2026-07-28 --mcp-call=echo --mcp-fuzz={CASES[transport]} --hypothesis-seed={seed}"
    return [sys.executable, "-m", "pytest_mcpconf", "check", target, *options.split(), "mcpconf::fuzz.valid-arguments"]


def theirs(transport: str, where: str, seed: int) -> list[str]:
    protocol = "stdio" if transport == "stdio" else "streamablehttp"
    options = f"--no-network --no-corpus --mode tools --tool echo --runs {CASES[transport]} --seed {seed}"
    return ["mcp-fuzzer", *options.split(), "--protocol", protocol, "--endpoint", where]


def rates(fuzzer, transport: str, seed: int) -> tuple[float, float]:
    """Of distinct cases, and of all with their repeats."""
    with tempfile.TemporaryDirectory() as folder, endpoint(transport, Path(folder)) as where:
        subprocess.run(fuzzer(transport, where, seed), cwd=folder, capture_output=True, check=fuzzer is ours)
        calls = [json.loads(line) for line in Path(folder, "calls").read_text().splitlines()]
    fitting = [(moment, arguments) for moment, arguments in calls if isinstance(arguments.get("text"), str)]
    distinct = {json.dumps(arguments, sort_keys=True) for _, arguments in fitting}
    seconds = fitting[-1][0] - fitting[0][0]
    return len(distinct) / seconds, len(fitting) / seconds


def main() -> None:
    if not shutil.which("mcp-fuzzer") or "MCPCONF_SDKS" not in os.environ:
        sys.exit(__doc__)
    print("cases a second  mcpconf  mcp-fuzzer  ratio  mcp-fuzzer with repeats  ratio")
    for transport in CASES:
        rounds = [(*rates(ours, transport, seed), *rates(theirs, transport, seed)) for seed in range(1, ROUNDS + 1)]
        mine, _, other, repeats = map(median, zip(*rounds, strict=True))
        print(
            f"{transport:14}  {mine:7.0f}  {other:10.0f}  {mine / other:5.1f}  {repeats:23.0f}  {mine / repeats:5.1f}"
        )


if __name__ == "__main__":
    main()
