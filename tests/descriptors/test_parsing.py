import pytest

from pytest_mcpconf.descriptors.files import validate_file
from pytest_mcpconf.descriptors.parsing import Unreadable, parse

SECRET = "hunter2hunter2"


@pytest.mark.parametrize(
    ("scalar", "value"),
    [
        *((text, text) for text in ["TRUE", "~", "on", "012", "0x12", "0o12", "2025-11-25", "0.9.0", "+1", "1_000"]),
        *[("true", True), ("null", None), ("", None), ("8080", 8080), ("-1.5e3", -1500.0), ("'1'", "1")],
        *[("!!str 1", "1"), ("!!int '1'", 1), ("&unused a", "a"), ("{<<: {b: 1}}", {"<<": {"b": 1}})],
        ("[https://a.invalid/?b=c]", ["https://a.invalid/?b=c"]),
    ],
)
def test_yaml_scalars_are_typed_as_json_types_them(scalar, value):
    assert repr(parse(f"a: {scalar}\n", "a.yaml").value) == repr({"a": value})


UNREADABLE = [
    ("a.yaml", "a: &x 1\nb: *x", "line 2, column 4: a YAML alias"),
    ("a.yaml", "a: 1\na: 2", "line 2.*duplicate"),
    ("a.yaml", "1: a", "key must be a string"),
    ("a.yaml", "a: !env B", "tag"),
    ("a.yaml", "a: -.INF", "finite"),
    ("a.yaml", "a: 1e400", "finite"),
    ("a.yaml", "# nothing", "0 YAML documents"),
    ("a.yaml", "a: 1\n---\nb: 1", "2 YAML documents"),
    ("a.yaml", f'a: "{SECRET}', "line .* not YAML"),
    ("a.yaml", "a: \0", "control character"),
    ("a.yaml", "[" * 101 + "]" * 101, "100 deep"),
    ("a.json", "[" * 101 + "]" * 101, "100 deep"),
    ("a.json", "[" * 1_000_000, "100 deep"),
    ("a.json", "// c\n" + "[" * 1_000_000, "100 deep"),
    ("a.toml", "a = " + "[" * 100_000, "100 deep"),
    ("a.toml", "a." * 100_000 + "a = 1", "100 deep"),
    ("a.toml", f'a = "{SECRET}\n', "not TOML.*line 1"),
    ("a.json", " " * 10_000_001, "10 MB"),
    ("a.json", "", "not JSON"),
    ("a.json", '{"x-a": NaN}', "NaN"),
    ("a.json", "9" * 5000, "too long"),
    ("a.json", '{"mcpServers": {}}\0', "not JSON"),
    ("a.json", f'// é\n{{"env": {{"A": "{SECRET}"\n"B"', "line 3, column 1"),
    ("a.json", '{"type": "stdio",\n"command": "x",}', "line 2.*only a host config"),
    ("a.json", "{\n\udcff}", "line 2 is not UTF-8"),
]


@pytest.mark.parametrize(("name", "text", "cause"), UNREADABLE, ids=[cause for *_, cause in UNREADABLE])
def test_an_unreadable_file_names_the_cause_and_shows_no_value(tmp_path, name, text, cause):
    (tmp_path / name).write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(Unreadable, match=cause) as refusal:
        validate_file(tmp_path / name)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_the_deepest_allowed_file_is_read(name):
    assert parse("[" * 100 + "]" * 100, name).value
