import pytest

from pytest_mcpconf.descriptors.declarations import declared, differences

SCHEMAS = {"A": {"$componentRef": "#/components/schemas/B"}, "B": {"x-kept": 1}}
BASE = {"protocolVersions": ["2025-03-26", "2025-11-25"], "components": {"schemas": SCHEMAS}}


def tools(revision, *entries):
    return [each.members for each in declared(BASE | {"tools": list(entries)}, "tools", "name", revision)]


def test_a_declaration_becomes_the_entry_of_its_revision():
    tool = {"name": "a", "title": "A", "inputSchema": SCHEMAS["A"], "examples": {}, "x-a": 1, "icons": [{"x-b": 1}]}
    later = {"name": "b", "protocolVersions": ["2025-11-25"]}
    assert tools("2025-03-26", tool, later) == [{"name": "a", "inputSchema": {"x-kept": 1}}]
    assert tools("2025-11-25", tool, later) == [
        {"name": "a", "title": "A", "inputSchema": {"x-kept": 1}, "icons": [{}]},
        {"name": "b"},
    ]


@pytest.mark.parametrize("tool", [5, {}, {"name": "a", "inputSchema": {"$componentRef": "#/components/schemas/C"}}])
def test_a_malformed_declaration_is_refused(tool):
    with pytest.raises(ValueError, match=r"`name`|nowhere"):
        tools("2025-11-25", tool)


@pytest.mark.parametrize(
    ("wanted", "served", "expected"),
    [
        ({"s": {"required": ["a", "b"]}}, {"s": {"required": ["b", "a"], "title": "t"}, "extra": 1}, []),
        ({"s": {"required": ["a"]}}, {"s": {"required": ["a", "b"]}}, ['s.required is ["a", "b"], not ["a"]']),
        ({"s": {"const": 1}, "title": "t"}, {"s": {"const": True}}, ["s.const is true, not 1", "title is missing"]),
        ({"arguments": [{"name": "b", "required": False}]}, {"arguments": [{"name": "a"}, {"name": "b"}]}, []),
        (
            {"arguments": [{"name": "a", "required": True}, {"name": "b"}]},
            {"arguments": [{"name": "a"}]},
            ["arguments.a.required is false, not true", "arguments.b is missing"],
        ),
    ],
)
def test_differences(wanted, served, expected):
    assert list(differences(wanted, served)) == expected
