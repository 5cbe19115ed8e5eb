"""Strategies for single messages. None of them names a real tool or resource."""

from base64 import b64encode
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from hypothesis import strategies as st

from .. import wire
from ..jsonvalues import Json, objects_in
from .cases import LEFT_OUT, Garbled, Path, Probe
from .offer import Offer
from .values import JUNK, NO_SUCH, NOT_NAMES, SHORT_TEXT, TEXT, UNKNOWN_NAMES

_META: Path = ("params", "_meta")
_URI = "mcpconf://mcpconf.invalid/"
_NAMING = ("id", "method", "name", "uri", "requestId")
_PROMPT = {"type": "ref/prompt", "name": f"{NO_SUCH}prompt"}


def harmless(offer: Offer) -> list[Probe]:
    """One correct request for each method that the server declares."""
    requests: list[tuple[str, str, Json]] = [
        *((method.partition("/")[0], method, {}) for method in wire.LISTS),
        ("tools", "tools/call", {"name": f"{NO_SUCH}tool", "arguments": {}}),
        ("prompts", "prompts/get", {"name": f"{NO_SUCH}prompt", "arguments": {}}),
        ("resources", "resources/read", {"uri": _URI}),
        ("completions", "completion/complete", {"ref": _PROMPT, "argument": {"name": "a", "value": ""}}),
    ]
    declared = [
        Probe(method, params, valid=True) for needed, method, params in requests if needed in offer.capabilities
    ]
    return [Probe(offer.plain_method, valid=True), *declared]


def valid(offer: Offer) -> st.SearchStrategy[Probe]:
    """Awkward text in each place where a request may hold text."""
    places: list[st.SearchStrategy[Probe]] = []
    for probe in harmless(offer):
        texts: dict[Path, st.SearchStrategy[Any]] = {
            ("id",): SHORT_TEXT,
            (*_META, "progressToken"): SHORT_TEXT,
            (*_META, "invalid.mcpconf/note"): TEXT,
        }
        places.append(_edited(probe, texts))
        if probe.method in wire.LISTS:
            places.append(_filled(probe, cursor=TEXT))
        elif probe.method == "resources/read":
            places.append(_filled(probe, uri=SHORT_TEXT.map(lambda text: _URI + quote(text, safe=""))))
        elif probe.method in wire.NAMED_BY:
            places.append(_filled(probe, name=UNKNOWN_NAMES))
    for prompt in offer.prompts:
        names = [each["name"] for each in objects_in(prompt.get("arguments")) if isinstance(each.get("name"), str)]
        get = Probe("prompts/get", {"name": prompt["name"]}, valid=True)
        places.append(_filled(get, arguments=st.fixed_dictionaries(dict.fromkeys(names, TEXT))))
        if names and "completions" in offer.capabilities:
            complete = Probe("completion/complete", {"ref": _PROMPT | get.params}, valid=True)
            argument = st.fixed_dictionaries({"name": st.sampled_from(names), "value": TEXT})
            places.append(_filled(complete, argument=argument))
    return st.one_of(places)


def ill_typed(offer: Offer) -> st.SearchStrategy[Probe]:
    """Junk in place of params, of `_meta`, or of one of their members."""
    probes = harmless(offer)
    if offer.modern:
        probes.append(Probe("subscriptions/listen", {"notifications": {"resourceSubscriptions": []}}))
    if not offer.modern and "logging" in offer.capabilities:
        probes.append(Probe("logging/setLevel", {"level": None}))
    if not offer.modern and "resources.subscribe" in offer.capabilities:
        probes += [Probe(method, {"uri": None}) for method in ("resources/subscribe", "resources/unsubscribe")]
    keys = [wire.VERSION_KEY, wire.CAPABILITIES_KEY, wire.CLIENT_KEY, wire.LOG_LEVEL_KEY] if offer.modern else []
    meta = [_META, *((*_META, key) for key in ("progressToken", "traceparent", *keys))]
    places = [_spoiled(probes[0], meta)]
    for probe in probes:
        members = _paths(probe.params | ({"cursor": ""} if probe.method in wire.LISTS else {}), ("params",))
        places.append(_spoiled(probe, [*members, *members, ("params",), _META]))
    for prompt in offer.prompts:
        places.append(_spoiled(Probe("prompts/get", {"name": prompt["name"]}), [("params", "arguments")]))
    return st.one_of(places)


def envelopes(offer: Offer) -> st.SearchStrategy[Probe]:
    """JSON that is no proper request, notification or response."""
    members: list[Path] = [("jsonrpc",), ("id",), ("method",), ("result",), ("error",), ("extra",)]
    plain, no_id = Probe(offer.plain_method), {("id",): LEFT_OUT}
    response = replace(plain, edits={("method",): LEFT_OUT, ("params",): LEFT_OUT})
    notifications = [
        Probe("notifications/cancelled", {"requestId": NO_SUCH, "reason": ""}, no_id),
        Probe("notifications/progress", {"progressToken": NO_SUCH, "progress": 0}, no_id),
        Probe(f"notifications/{NO_SUCH}method", {}, no_id),
    ]
    return st.one_of(
        _spoiled(plain, members),
        _edited(plain, {("method",): UNKNOWN_NAMES}),
        _spoiled(response, [("result",), ("error",), ("id",)]),
        st.one_of([_spoiled(each, [*_paths(each.params, ("params",)), ("params",)]) for each in notifications]),
    )


def framing() -> st.SearchStrategy[Garbled]:
    """Bytes that are no JSON, or at the edge of it."""
    around = st.binary(min_size=1, max_size=8) | st.sampled_from(
        [
            b"\xef\xbb\xbf",
            b"\xff\xfe",
            b"\0",
            b"\r",
            b"\n",
            b"[",
            b"}",
            b",",
            b"{}",
            b"null",
            b"Content-Length: 2\r\n\r\n",
        ]
    )
    values = st.one_of(
        st.sampled_from([b"NaN", b"-Infinity", b"1e999", b"01", b"0x1", b"'a'", b'"', b'"\\x"', b'0,"x":1', b"[1,]"]),
        st.binary(min_size=1, max_size=4).map(lambda raw: b'"%s"' % raw),
        st.integers(1, 5000).map(lambda digits: b"9" * digits),
        st.integers(1, 5000).map(lambda depth: b"[" * depth + b"]" * depth),
    )
    return st.one_of(
        st.builds(Garbled, cut=st.integers(1, 60) | st.integers(1, 400)),
        st.builds(Garbled, before=around),
        st.builds(Garbled, after=around),
        st.builds(Garbled, value=values),
        st.integers(1, 3).map(lambda depth: Garbled(before=b"[" * depth, after=b"]" * depth)),
    )


def headers(offer: Offer) -> st.SearchStrategy[Probe]:
    """Mirrored headers that do not match the body, and Base64 forms that do, do not, or are broken."""
    payloads = st.binary(max_size=8).map(lambda raw: b64encode(raw).decode()) | st.text("A=/+-_!? ", max_size=9)
    forms = st.sampled_from(["=?base64?{}?=", "=?BASE64?{}?=", "=?base64?{}", "{}?=", "=?utf-8?B?{}?="])
    values = st.one_of(
        st.builds(str.format, forms, payloads),
        UNKNOWN_NAMES.map(wire.base64_form),
        st.text('0aé😀\t ,;"\\%', max_size=9).map(NO_SUCH.__add__),
        st.just(""),
    ).map(str.strip)
    calls = [Probe("tools/call", {"name": tool.name, "arguments": tool.arguments}) for tool in offer.tools]
    schemas = {tool.name: tool.schema for tool in offer.tools}
    places = []
    for probe in (*harmless(offer), *calls):
        message = {"method": probe.method, "params": probe.params}
        usual = wire.mirrored_headers(message, schemas.get(probe.params.get("name", "")))
        for name in (*usual, wire.VERSION_HEADER, "Mcp-Param-Unknown"):
            own = st.just(wire.base64_form(usual[name])) if name in usual else st.nothing()
            places.append((values | own).map(partial(_with_header, probe, name)))
    return st.one_of(places)


def _with_header(probe: Probe, name: str, value: str) -> Probe:
    return replace(probe, headers={name: value}, valid=False)


def _paths(value: Json, path: Path) -> list[Path]:
    below = [each for name, child in value.items() if isinstance(child, dict) for each in _paths(child, (*path, name))]
    return [*((*path, name) for name in value), *below]


def _filled(probe: Probe, **members: st.SearchStrategy[Any]) -> st.SearchStrategy[Probe]:
    return st.fixed_dictionaries(members).map(lambda drawn: replace(probe, params=probe.params | drawn))


def _edited(probe: Probe, values: dict[Path, st.SearchStrategy[Any]]) -> st.SearchStrategy[Probe]:
    edits = st.one_of([st.fixed_dictionaries({path: strategy}) for path, strategy in values.items()])
    return edits.map(lambda edit: replace(probe, edits={**probe.edits, **edit}))


def _spoiled(probe: Probe, paths: list[Path]) -> st.SearchStrategy[Probe]:
    junk = {path: (NOT_NAMES if path[-1] in _NAMING else JUNK) | st.just(LEFT_OUT) for path in paths}
    return _edited(replace(probe, valid=False), junk)
