"""Many targets in one run, on workers, with the project's own tests, and through the action."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import yaml

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "reports/report.schema.json").read_text())
FLEET = {
    "good": {"command": "python", "args": ["server.py", "--era=modern"]},
    "dead": {"command": "python", "args": ["-c", "raise SystemExit('no database')"]},
    "noisy": {"command": "python", "args": ["server.py", "--era=legacy", "--defect=stdout-banner"]},
}
OWN_TESTS = """
import pytest

def test_add(mcp_session):
    assert mcp_session.call_tool("add", {"a": 1, "b": 2})["structuredContent"] == {"sum": 3}
    assert not mcp_session.call_tool("route", {"region": "north", "shard": 1}).get("isError")
    with pytest.raises(mcp_session.Error) as refusal:
        mcp_session.request("prompts/get", {"name": "nothing"})
    assert refusal.value.code == -32602
    assert mcp_session.transport != "sse" or mcp_session.revision > "2026"
"""


def test_workers_in_other_folders_report_what_a_serial_run_does(project, tmp_path):
    project.write("fleet.json", json.dumps({"mcpServers": FLEET}))
    copies = [shutil.copytree(project.folder, tmp_path / name) for name in ("one", "two")]
    project.check(1, "file:fleet.json#*", "--mcp-report=serial")
    workers = [f"--tx=popen//chdir={copy}" for copy in copies]
    project.check(1, "file:fleet.json#*", "--mcp-report=spread", "--dist=load", *workers)

    serial = project.report("serial")
    jsonschema.validate(serial, SCHEMA)
    assert project.verdicts("serial") == ["conforms", "not reached", "fails"]
    assert serial | {"date": ""} == project.report("spread") | {"date": ""}
    launched = [set((copy / "launches").read_text().splitlines()) for copy in copies]
    assert sum(map(len, launched)) == 2, "each living target is launched by one worker"


def test_own_tests_get_a_session_on_every_transport(project, free_port):
    project.write("test_own.py", OWN_TESTS)
    options = [project.target]
    for transport, path in (("http", "mcp"), ("sse", "sse")):
        port = free_port()
        options += [f"--mcp-target=http://127.0.0.1:{port}/{path}"]
        options += [f"--mcp-start=python server.py {transport} --port {port}"]
    output = project.pytest(1, "test_own.py", *options, "-m", "mcp_session")
    assert "1 failed, 5 passed" in output
    assert re.search(r"FAILED test_own.py::test_add\[127.0.0.1_\d+_sse-2025-11-25\]", output)


def test_junit_and_allure_carry_the_requirement_and_nothing_carries_a_secret(project, free_port):
    port = free_port()
    project.environment["TOKEN"] = "reference-token"
    project.break_with("origin-unchecked")
    output = project.check(
        1,
        f"http://127.0.0.1:{port}/mcp?key=query-secret",
        f"--mcp-start=python server.py http --protected --port {port}",
        "--mcp-header=Authorization: Bearer ${TOKEN}",
        *("--mcp-report=out", "--junitxml=out/junit.xml", "--alluredir=out/allure", "--log-cli-level=DEBUG"),
    )
    written = [path.read_text() for folder in ("out", ".pytest_cache") for path in files(project.folder / folder)]
    assert not re.search("reference-token|query-secret", "".join([output, *written]))

    case = ElementTree.parse(project.folder / "out/junit.xml").find(".//testcase[failure]")
    properties = {entry.get("name"): entry.get("value") for entry in case.iter("property")}
    assert (properties["id"], properties["level"], properties["topic"]) == ("http.origin-403", "MUST", "http")
    assert "Origin:" in case.find("failure").text

    records = [json.loads(path.read_text()) for path in (project.folder / "out/allure").glob("*-result.json")]
    assert len({record["historyId"] for record in records}) == len(project.report("out")["results"])
    failed = next(record for record in records if record["status"] == "failed")
    assert {"name": "severity", "value": "critical"} in failed["labels"]
    assert failed["description"] == properties["rule"]
    assert failed["links"][0]["url"].startswith("https://modelcontextprotocol.io/")
    assert "Origin:" in project.read(f"out/allure/{failed['attachments'][0]['source']}")


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_the_action_runs_writes_the_summary_and_keeps_inputs_out_of_the_shell(project):
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    project.break_with("stdout-banner")
    project.environment |= dict.fromkeys(step["env"], "") | {
        "MCPCONF": "mcpconf",
        "GITHUB_STEP_SUMMARY": "summary",
        "GITHUB_OUTPUT": "outputs",
        "INPUT_TARGET": "stdio:python server.py --log '$(touch expanded)'\r\n\n",
        "INPUT_OPTIONS": "-pfew_checks\n--mcp-revision=2026-07-28",
        "INPUT_REPORT": "my report",
    }
    project.run(1, "bash", "-eo", "pipefail", "-c", step["run"])
    assert "stdio.stdout-clean" in project.read("summary")
    assert project.read("outputs") == f"status=1\nreport={project.folder / 'my report'}\n"
    assert not (project.folder / "expanded").exists()
