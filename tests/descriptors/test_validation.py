import json
from pathlib import Path

import pytest

from pytest_mcpconf.descriptors.diagnostics import pointer
from pytest_mcpconf.descriptors.files import validate_file
from pytest_mcpconf.descriptors.validation import validate_description, validate_descriptor

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "fixtures/descriptors"
STDIO = {"type": "stdio", "command": "x"}
HTTP = {"type": "streamable-http", "url": "https://a.invalid/"}
SCHEMES = {"key": {"type": "apiKey"}, "oauth": {"type": "oauth2"}}


@pytest.mark.parametrize("file", [SAMPLES / "cases.json", ROOT.parent / "shared/descriptors/cases.json"])
def test_cases_match_on_verdict_path_and_kind(file, tmp_path):
    if not file.exists():
        pytest.skip("the upstream cases are absent")
    for case in json.loads(file.read_text(encoding="utf-8")):
        result = validate_descriptor(case["transport"])
        found = sorted((pointer(each["path"]), each["detail"]["kind"]) for each in result["diagnostics"])
        wanted = sorted((each["pointer"].replace("\n", r"\n") or "(root)", each["kind"]) for each in case["defects"])
        assert (result["valid"], found) == (case["valid"], wanted), case["name"]
        (tmp_path / "case.json").write_text(json.dumps(case["transport"]))
        assert validate_file(tmp_path / "case.json") == result, case["name"]


@pytest.mark.parametrize(
    ("descriptor", "message"),
    [
        (STDIO | {"arg": []}, "unknown member `arg`; did you mean `args`?"),
        (HTTP | {"URL": ""}, "unknown member `URL`; did you mean `url`?"),
        (HTTP | {"type": "http"}, "`type` is `http`; write `streamable-http`"),
        ({"type": None}, "`type` is null; write `stdio`, `streamable-http` or `sse`"),
        (HTTP | {"env": {}}, "`env` belongs to the type `stdio`, not to `streamable-http`"),
        (STDIO | {"X-a": 1}, "unknown member `X-a`; an extension starts with a lower-case `x-`"),
        (STDIO | {"env": {"PIN": 4711}}, "`env.PIN` is a number, but must be a string; put it in quotes"),
        (STDIO | {"\x1b[2J": 1}, r"unknown member `\x1b[2J`; a member of your own must start with `x-`"),
    ],
)
def test_messages_say_what_to_write(descriptor, message):
    assert [found["message"] for found in validate_descriptor(descriptor)["diagnostics"]] == [message]


def test_each_defect_has_its_rule_and_detail():
    result = validate_descriptor({"type": "sse", "cwd": 1, "protocolVersions": [], "security": 1})
    allowed = {"allowedMembers": ["type", "url", "protocolVersions", "security"], "allowedMemberPatterns": ["^x-"]}
    assert [(found["rule"], found["detail"]) for found in result["diagnostics"]] == [
        ("mcpdesc.transport.members", {"kind": "missing-member", "member": "url"}),
        ("mcpdesc.protocol-versions.values", {"kind": "constraint", "keyword": "minItems"}),
        ("mcpdesc.security.requirements", {"kind": "invalid-type", "expectedTypes": ["array"]}),
        ("mcpdesc.transport.members", {"kind": "unexpected-member", "member": "cwd", **allowed}),
    ]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({}, []),
        ({"mcpdesc": "0.8.0"}, ["error mcpdesc.document.schema /mcpdesc"]),
        ({"transports": []}, ["error mcpdesc.document.schema /transports"]),
        ({"protocolVersions": ["2030-01-01"]}, ["error mcpdesc.protocol-versions.values /protocolVersions/0"]),
        ({"transports": [STDIO, {"type": "sse"}]}, ["error mcpdesc.transport.members /transports/1"]),
        (
            {"transports": [STDIO | {"protocolVersions": ["2026-07-28"]}]},
            [
                "error mcpdesc.protocol-scope.consistency /transports/0/protocolVersions",
                "error mcpdesc.transports.coverage /protocolVersions",
            ],
        ),
        (
            {"protocolVersions": ["2024-11-05"], "transports": [HTTP]},
            ["error mcp.transport.streamable-http.protocol-version /transports/0/type"],
        ),
        ({"transports": [HTTP | {"type": "sse"}]}, ["warning mcp.transport.legacy-sse.deprecated /transports/0/type"]),
        ({"protocolVersions": ["2024-11-05"], "transports": [HTTP | {"type": "sse"}]}, []),
        ({"security": [{"other": []}]}, ["error mcpdesc.security.requirements /security/0/other"]),
        (
            {"transports": [HTTP | {"security": [{"oauth": ["read"], "key": ["read"]}]}]},
            ["error mcpdesc.security.requirements /transports/0/security/0/key"],
        ),
    ],
)
def test_document_rules(members, expected):
    base = {"mcpdesc": "0.9.0", "protocolVersions": ["2025-11-25"], "securitySchemes": SCHEMES}
    result = validate_description(base | members)
    assert [f"{each['severity']} {each['rule']} {pointer(each['path'])}" for each in result["diagnostics"]] == expected
    assert result["valid"] == (not any(line.startswith("error") for line in expected))
