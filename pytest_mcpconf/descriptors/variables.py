"""The `${...}` variables of host configs."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .diagnostics import Location, quote
from .entries import Entry
from .parsing import Unreadable, read_text

BRACED = r"\$\{(?P<braced>[^{}]+)\}"
BRACED_OR_BARE = BRACED + r"|\$(?P<bare>[A-Za-z_][A-Za-z0-9_]*)"
NONE = "(?!)"


@dataclass
class Variables:
    """Fills in the variables of one entry, noting on it those that have no value."""

    entry: Entry
    syntax: str
    workspace: Path
    inputs: Mapping[str, str]
    own_env: Mapping[str, object]
    secrets: dict[str, str] = field(default_factory=dict)

    def expand(self, text: str, *at: str | int) -> str:
        return re.sub(self.syntax, lambda match: self._value(match, at), text)

    def from_environment(self, name: str, at: Location) -> str:
        if name not in os.environ:
            return self.entry.unset(at, f"the environment variable {quote(name)} is not set")
        return self._secret(name, os.environ[name])

    def _value(self, match: re.Match[str], at: Location) -> str:
        reference = match["braced"] or match["bare"]
        if (place := self._places().get(reference)) is not None:
            return place
        name, has_default, default = reference.removeprefix("env:").partition(":-")
        source, _, key = reference.partition(":")
        if source == "input":
            if key in self.inputs:
                return self._secret(key, self.inputs[key])
            return self.entry.unset(at, f"the input {quote(key)} has no value; give --mcp-input=NAME=VALUE")
        if source == "file":
            return self._file(key, at)
        if has_default and not os.environ.get(name):
            return default
        if at[0] == "args" and name in self.own_env and name not in os.environ:
            return match[0]  # bridges such as mcp-remote fill this in themselves, from the entry's `env`
        return self.from_environment(name, at)

    def _places(self) -> dict[str, str]:
        return {
            **dict.fromkeys(["workspaceFolder", "CLAUDE_PLUGIN_ROOT"], str(self.workspace)),
            **dict.fromkeys(["pathSeparator", "/"], os.sep),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": os.path.expanduser("~"),
        }

    def _file(self, name: str, at: Location) -> str:
        try:
            return self._secret(Path(name).name, read_text(self.path(name)).strip())
        except Unreadable as error:
            return self.entry.unset(at, f"the file {quote(name)} is needed, but {error}")

    def path(self, name: str) -> str:
        return os.path.normpath(self.workspace / os.path.expanduser(name))

    def _secret(self, name: str, value: str) -> str:
        self.secrets[re.sub(r"\W", "_", name)] = value
        return value
