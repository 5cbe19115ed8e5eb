import os
import subprocess
import sys
from contextlib import suppress

import pytest

pty = pytest.importorskip("pty")
COMMAND = [sys.executable, "-m", "pytest_mcpconf", "check", f"stdio:'{sys.executable}' -m pytest_mcpconf serve"]


def test_a_terminal_is_shown_how_far_fuzzing_has_come(tmp_path):
    ours, theirs = pty.openpty()
    options = ["--mcp-fuzz=3", "--mcp-revision=2026-07-28", "mcpconf::fuzz.framing"]
    shown = b""
    with subprocess.Popen([*COMMAND, *options], stdout=theirs, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
    assert b"fuzz.framing: input 1," in shown
