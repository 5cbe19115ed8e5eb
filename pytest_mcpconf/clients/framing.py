"""Finds the messages in what a client writes to stdin, however they are framed, and notes each flaw of framing."""

import json
from collections.abc import Iterator

_DECODER = json.JSONDecoder()


class StdinParser:
    def __init__(self, flaws: list[tuple[str, str, bytes]]) -> None:
        self._flaws = flaws
        self._pending = ""  # in Latin-1, so that a character is a byte
        self._unterminated = ""  # the last message, until its newline comes

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self._pending += chunk.decode("latin-1")
        while self._pending:
            line, newline, rest = self._pending.partition("\n")
            if not line.strip(" \t\r"):
                if not newline:
                    return
                if not self._unterminated:
                    self._note("blank", "a blank line", line)
                self._pending, self._unterminated = rest, ""
                continue
            text = self._pending.lstrip(" \t\r")
            try:
                value, end = _DECODER.raw_decode(text)
            except (ValueError, RecursionError) as error:
                if "\n" not in text[getattr(error, "pos", 0) :]:
                    return  # the rest may yet come
                value, end = None, 0
            if _is_message(value):
                self._end_line()
                self._pending, self._unterminated = text[end:], text[:end]
                if "\n" in text[:end]:
                    self._note("misframed", "a message spread over several lines", text[:end])
                yield text[:end].encode("latin-1")
            elif not newline:
                return
            else:
                prefix, brace, _ = line.partition('{"')  # a message may hide behind a prefix, such as a byte order mark
                noise = prefix if brace and prefix.strip() else line + newline
                self._note("noise", "text that is no MCP message", noise)
                self._pending, self._unterminated = self._pending[len(noise) :], ""

    def finish(self) -> None:
        """At the end of input."""
        self._end_line()
        if self._pending.strip():
            self._note("noise", "text that is no MCP message", self._pending)

    def _end_line(self) -> None:
        if self._unterminated:
            self._note("misframed", "a message with no newline after it", self._unterminated)

    def _note(self, kind: str, what: str, text: str) -> None:
        if not any(noted == kind for noted, _, _ in self._flaws):
            self._flaws.append((kind, what, text.encode("latin-1")))


def _is_message(value: object) -> bool:
    items = value if isinstance(value, list) and value else [value]
    return all(isinstance(item, dict) and item.keys() & {"jsonrpc", "method"} for item in items)
