"""`mcpconf check`: the same run as pytest's, without other plugins or the folder's pytest settings."""

import os
import sys

import pytest

_PLUGINS = {"--alluredir": "allure_pytest.plugin", "-n": "xdist.plugin", "--hypothesis-": "_hypothesis_pytestplugin"}
_SHUT_OUT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}


def main(arguments: list[str]) -> int:
    if arguments and not arguments[0].startswith("-"):
        arguments = [f"--mcp-target={arguments[0]}", *arguments[1:]]
    plugins = [plugin for option, plugin in _PLUGINS.items() if any(word.startswith(option) for word in arguments)]
    os.environ.update(_SHUT_OUT)
    sys.argv[0] = "mcpconf check"
    isolation = ["-c", os.devnull, f"--rootdir={os.getcwd()}", "--noconftest", "--mcpconf"]
    return int(pytest.main([*isolation, *(f"-p{name}" for name in ["pytest_mcpconf.plugin", *plugins]), *arguments]))
