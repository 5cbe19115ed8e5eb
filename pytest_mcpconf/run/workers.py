"""pytest-xdist: the controller probes once, and each subject then goes whole to one worker."""

import re
from dataclasses import asdict
from typing import Any

import pytest

from .collection import ROOT, labels
from .engine import Engine
from .seed import HANDED_DOWN


class Workers:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["mcpconf"] = {name: asdict(survey) for name, survey in self._engine.surveys.items()}
        node.workerinput[HANDED_DOWN] = self._engine.seed

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from xdist.scheduler import LoadScopeScheduling

        label_of = labels(self._engine.subjects)
        groups = {label_of[subject.name]: subject.group for subject in self._engine.subjects}

        class BySubject(LoadScopeScheduling):  # type: ignore[misc]
            def _split_scope(self, nodeid: str) -> str:
                ours = re.match(rf"{ROOT}::[^[]*\[([\w.]+)", nodeid)
                return groups[ours[1]] if ours else nodeid

        return BySubject(config, log)
