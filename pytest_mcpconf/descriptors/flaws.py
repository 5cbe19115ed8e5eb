"""The ways to spoil a descriptor, as edits that know the defects they cause.

Each flaw lists its corner cases, which a validator under test always gets. They are written out here and not derived
from our schema, so that they can prove it. Commands name no program and hosts end in .invalid, so all are inert.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from .diagnostics import Location

COMMAND = "mcpconf-no-such-program"
URL = "https://mcpconf.invalid/mcp"
STDIO = ("stdio",)
REMOTE = ("streamable-http", "sse")
TYPES = (*STDIO, *REMOTE)
OWNERS = {"command": STDIO, "args": STDIO, "env": STDIO, "url": REMOTE, "protocolVersions": TYPES, "security": TYPES}
GOOD: dict[str, Any] = {"command": COMMAND, "args": [], "env": {}, "url": URL}
PLAINEST = {kind: {"type": kind, **({"command": COMMAND} if kind in STDIO else {"url": URL})} for kind in TYPES}
NOT_STRINGS: list[Any] = [0, 1.5, True, None, [], {}]


class Defect(NamedTuple):
    kind: str  # the `detail.kind` of the diagnostic that reports it
    path: tuple[str | int, ...]


class Malformed(NamedTuple):
    descriptor: Any
    defects: tuple[Defect, ...]


class Edit(NamedTuple):
    types: Sequence[str]  # of the valid descriptors that it spoils
    defects: tuple[Defect, ...]
    put: Any  # members to set; anything but an object takes the place of the whole descriptor
    drop: tuple[str, ...] = ()

    def apply(self, valid: dict[str, Any]) -> Malformed:
        kept = {name: value for name, value in valid.items() if name not in self.drop}
        return Malformed(deepcopy(kept | self.put if isinstance(self.put, dict) else self.put), self.defects)


def combined(*edits: Edit) -> Edit:
    """Edits of different members, at once."""
    return Edit(
        [kind for kind in TYPES if all(kind in edit.types for edit in edits)],
        tuple(defect for edit in edits for defect in edit.defects),
        {name: value for edit in edits for name, value in edit.put.items()},
        tuple(name for edit in edits for name in edit.drop),
    )


def replaced(value: object) -> Edit:
    return Edit(STDIO, (Defect("invalid-type", ()),), value)


def without(member: str) -> Edit:
    return Edit(OWNERS.get(member, TYPES), (Defect("missing-member", ()),), {}, (member,))


def stray(member: str, value: object, types: Sequence[str] = TYPES) -> Edit:
    return Edit(types, (Defect("unexpected-member", (member,)),), {member: value})


def bad(member: str, value: object, kind: str = "invalid-type", at: Location = ()) -> Edit:
    return Edit(OWNERS.get(member, TYPES), (Defect(kind, (member, *at)),), {member: value})


def bad_type(value: object, types: Sequence[str] = STDIO) -> Edit:
    return bad("type", value, "invalid-value")._replace(types=types)


def bad_url(text: str) -> Edit:
    return bad("url", text, "constraint")


def bad_item(member: str, items: list[Any], item: object, kind: str = "invalid-type") -> Edit:
    return bad(member, [*items, item], kind, [len(items)])


def bad_variable(env: dict[str, str], name: str, value: object) -> Edit:
    return bad("env", {**env, name: value}, at=[name])


def bad_scheme_name(name: str) -> Edit:
    return bad("security", [{name: []}], "invalid-member-name", [0, name])


class Flaw(NamedTuple):
    what: str  # completes "A validator rejects ..."
    corners: list[Edit]


FLAWS = {
    "not-an-object": Flaw("a value that is not an object", [*map(replaced, [None, 0, True, "stdio", "", []])]),
    "type-missing": Flaw("a descriptor without `type`", [without("type")]),
    "type-unknown": Flaw(
        "a `type` that is none of the three",
        [
            *(bad_type(value) for value in ["pipe", "", "stdio ", "stdio\n", True, ["stdio"], {}]),
            *(bad_type(value, REMOTE[:1]) for value in ["http", "streamable_http", "streamableHttp", "websocket"]),
        ],
    ),
    "type-null": Flaw("a `type` that is null", [bad_type(None, TYPES)]),
    "type-numeric": Flaw("a `type` that is a number", [bad_type(0, TYPES), bad_type(1.5)]),
    "type-wrong-case": Flaw(
        "a `type` in the wrong case",
        [bad_type(change(kind), [kind]) for change in (str.upper, str.title) for kind in TYPES],
    ),
    "member-typo": Flaw(
        "a misspelt member, such as `arg`, `comand` or `URL`",
        [
            stray("arg", [], STDIO),
            stray("comand", COMMAND, STDIO),
            stray("URL", URL, REMOTE),
            stray("protocolVersion", "2025-11-25"),
            combined(without("command"), stray("comand", COMMAND)),
            combined(without("url"), stray("URL", URL)),
            combined(without("type"), stray("tpye", "stdio", STDIO)),
        ],
    ),
    "member-unknown": Flaw(
        "a member that no type has, such as `cwd` or `headers`",
        [
            stray("headers", {}, REMOTE),
            *(stray(name, "", STDIO) for name in ["cwd", "name", "_meta", "", "x", "x_vendor", "ax-vendor"]),
        ],
    ),
    "member-foreign": Flaw(
        "a member of another type, such as `url` beside `command`",
        [stray("url", URL, STDIO), *(stray(name, GOOD[name], REMOTE) for name in ["command", "args", "env"])],
    ),
    "member-missing": Flaw("a descriptor without its `command` or `url`", [without("command"), without("url")]),
    "member-ill-typed": Flaw(
        "a `command`, `args`, `env` or `url` of the wrong JSON type",
        [
            *(bad(member, value) for member in ["command", "args", "env", "url"] for value in [0, None]),
            *(bad("command", [COMMAND]), bad("args", "--a"), bad("args", {}), bad("env", []), bad("url", [URL])),
        ],
    ),
    "args-item": Flaw(
        "an item of `args` that is not a string",
        [*(bad_item("args", [], value) for value in NOT_STRINGS), bad_item("args", ["--a"], 0)],
    ),
    "env-value": Flaw(
        "a value in `env` that is not a string",
        [*(bad_variable({}, "MCPCONF_FUZZ_A", value) for value in NOT_STRINGS), bad_variable({}, "x-a", 0)],
    ),
    "extension-case": Flaw("an extension that starts with a capital, such as `X-vendor`", [stray("X-vendor", True)]),
    "url-malformed": Flaw(
        "a `url` that is not an RFC 3986 URI",
        [
            *map(bad_url, ["", "/mcp", "mcpconf.invalid/mcp", "//mcpconf.invalid/mcp", "${MCPCONF_FUZZ_URL}"]),
            *map(bad_url, [f" {URL}", f"{URL}/a b", f"{URL}/é", f"{URL}/%zz", f"{URL}/{{a}}", f"{URL}\n"]),
            *map(bad_url, ["https://mcpconf.invalid:abc/mcp", "https://[2001:db8::1/mcp"]),
        ],
    ),
    "protocol-versions": Flaw(
        "a `protocolVersions` that is not a list of distinct, known revisions",
        [
            bad("protocolVersions", [], "constraint"),
            *(
                edit._replace(types=STDIO)
                for edit in [
                    *(bad("protocolVersions", value) for value in ["2025-11-25", None]),
                    bad("protocolVersions", ["2025-11-25"] * 2, "constraint"),
                    *(bad_item("protocolVersions", [], item, "invalid-value") for item in ["1900-01-01", 0, {}]),
                ]
            ),
        ],
    ),
    "security": Flaw(
        "a `security` that is not a list of requirements",
        [
            bad("security", {}),
            *(
                edit._replace(types=REMOTE[:1])
                for edit in [
                    bad("security", None),
                    bad_item("security", [], "a"),
                    *(bad("security", [{name: "read"}], at=[0, name]) for name in ["a", "x-a"]),
                    bad("security", [{"a": [0]}], at=[0, "a", 0]),
                    bad("security", [{"a": ["read", "read"]}], "constraint", [0, "a"]),
                    *map(bad_scheme_name, ["a b", "", "a\n"]),
                ]
            ),
        ],
    ),
    "several-defects": Flaw(
        "a descriptor with several independent defects",
        [
            combined(bad("command", 0), stray("arg", [])),
            combined(bad("url", 0), stray("env", {}), bad("security", {})),
            combined(without("command"), bad_item("args", [], 0), bad_variable({}, "A", 0), stray("url", URL)),
        ],
    ),
}

# Valid, though a hasty validator refuses them.
_ON_ANY: list[dict[str, Any]] = [
    {},
    {"x-a": None},
    {"protocolVersions": ["2026-07-28", "2025-03-26"]},
    {"security": []},
]
_ON_STDIO: list[dict[str, Any]] = [
    {"args": [], "env": {}},
    {"args": ["--a", "--a", "", "--\0"]},
    {"env": {"MCPCONF_FUZZ_A": "", "x-a": "é", "a b": "", "": ""}},
    {"command": f"{COMMAND} --a"},
    {"command": ""},
    {"x-": 0, "x-url": {"type": [None]}},
    {"protocolVersions": ["2025-11-25", "2025-06-18", "2024-11-05"]},
    {"security": [{}, {"x-a.b_c": ["read", ""]}, {}]},
]
_URLS = [
    *("http://user@mcpconf.invalid:8080/caf%C3%A9?a=b#c", "http://[2001:db8::1]/", "ftp://mcpconf.invalid/"),
    *("urn:mcpconf:invalid", "mcpconf.invalid:8080/mcp", "http://", "http:"),
]
VALID_CORNERS = [
    *(plainest | members for members in _ON_ANY for plainest in PLAINEST.values()),
    *(PLAINEST["stdio"] | members for members in _ON_STDIO),
    *(PLAINEST["streamable-http"] | {"url": url} for url in _URLS),
]


def corners(flaw: str) -> list[Malformed]:
    return [edit.apply(PLAINEST[kind]) for edit in FLAWS[flaw].corners for kind in edit.types]
