import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

SERVER = """
import json, os, sys
from pathlib import Path
from pytest_mcpconf.fixtures.server.main import main

here = Path(__file__).parent
(here / "environment.json").write_text(json.dumps(dict(os.environ)))
with (here / "launches").open("a") as launches:
    print(sys.argv[1:], os.environ.get("PYTEST_XDIST_WORKER"), file=launches)
sys.exit(main([*sys.argv[1:], *(f"--defect={name}" for name in (here / "defects").read_text().split())]))
"""


class Project:
    """A user's folder with a server in it, whose faults can change while its command stays the same."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.write("server.py", SERVER)
        self.break_with()
        self.target = "--mcp-target=stdio:python server.py"
        ours = ("PYTEST_", "TOX_")  # under tox, all projects would share one cache of last failures
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment |= {
            "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
            "PYTHONPATH": str(Path(__file__).parent),
            "COLUMNS": "200",
        }

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def break_with(self, *defects):
        self.write("defects", " ".join(defects))

    def start(self, *command, cwd="."):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder / cwd, env=self.environment, **streams)

    def run(self, status, *command, cwd="."):
        process = self.start(*command, cwd=cwd)
        output = process.communicate(timeout=120)[0]
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    def pytest(self, status, *arguments, cwd="."):
        return self.run(status, "pytest", "-pfew_checks", *arguments, cwd=cwd)

    def check(self, status, *arguments):
        return self.run(status, "mcpconf", "check", *arguments, "-pfew_checks")

    def report(self, folder="report"):
        return json.loads(self.read(f"{folder}/report.json"))

    def verdicts(self, folder="report"):
        return [verdict["statement"] for target in self.report(folder)["targets"] for verdict in target["verdicts"]]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return find
