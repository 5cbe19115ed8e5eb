"""The targets in a file or in an inline descriptor."""

import json
from collections.abc import Mapping

from ..errors import UsageError
from ..target import Target
from .targets import URL_TYPES, stdio_target, url_target


def from_inline(text: str) -> list[Target]:
    value = json.loads(text)
    if value["type"] == "stdio":
        return [stdio_target([value["command"], *value.get("args", [])], value.get("env", {}))]
    return [url_target(value["url"], URL_TYPES[value["type"]], {})]


def from_file(reference: str, inputs: Mapping[str, str]) -> list[Target]:
    raise UsageError("file: targets are not read yet")
