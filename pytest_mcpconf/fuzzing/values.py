"""Text and JSON to send. It is awkward, and inert: it names no host, no path and no command."""

from operator import mul
from string import ascii_letters, digits
from typing import Any

from hypothesis import strategies as st

from ..strategies import json_values, malformed_descriptors

NO_SUCH = "mcpconf-no-such-"
LONGEST = 20_000
AWKWARD = [
    *("\0", "a\0b", "\x1b[0m", "\x7f", "\x85", "\t", " padded ", "\n", "a\r\nb", "\n\ndata: x\n\n", "\u2028\u2029"),
    *('"', "'", "\\", "\\u00", '{"jsonrpc":"2.0"}', "{0}", "{{x}}", "%s%n", "%zz", "<a>&amp;", "a/b", "a.b", "(["),
    *("é", "e\u0301", "ßİ", "中文", "😀", "👩\u200d👧", "\u202eabc", "\ufeff", "\ufffd", "\uffff", "\U0010ffff"),
    *("null", "true", "NaN", "-1", "1e999", "__proto__", "constructor", "=?base64?YQ==?=", "=?base64?!?="),
]
_LETTERS = ascii_letters + digits + " _-"
_lengths = st.integers(0, LONGEST)


def text(shortest: int = 0, longest: int = LONGEST) -> st.SearchStrategy[str]:
    """Every branch draws its length, so that every branch shrinks to the shortest text that fails."""
    return st.one_of(
        st.text(_LETTERS, max_size=40),
        st.text(_LETTERS + "\0\n\r\t\"'\\%{}<>:=?#éß中\u2028😀", max_size=40),
        st.builds(lambda word, length: word[:length], st.sampled_from(AWKWARD), _lengths),
        st.builds(lambda *words: "".join(words), st.text(_LETTERS, max_size=8), st.sampled_from(AWKWARD)),
        st.builds(mul, st.sampled_from("0aé "), st.integers(0, 300) | st.integers(0, 80) | _lengths),
    ).map(lambda value: value[:longest].ljust(shortest, "0"))


TEXT = text()
SHORT_TEXT = text(longest=200)
UNKNOWN_NAMES = SHORT_TEXT.map(NO_SUCH.__add__)
# For an id, a name or a URI: no coercion turns one of these into that of something real.
NOT_NAMES: st.SearchStrategy[Any] = st.sampled_from([None, False, True, 0.5, -1e300, [], [None], {}, {"a": None}])
JUNK: st.SearchStrategy[Any] = st.one_of(
    NOT_NAMES,
    st.sampled_from([0, -1, 2**31, 2**53 + 1, -(2**63) - 1, 10**30, "", "\ud800", "a\udfff"]),
    SHORT_TEXT,
    json_values(),
    malformed_descriptors().map(lambda case: case.descriptor),
)
