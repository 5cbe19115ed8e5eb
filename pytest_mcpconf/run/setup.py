"""Builds a run from the options, and refuses wrong usage before anything is launched."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from .. import configuration
from ..errors import UsageError
from ..gate import Gate
from ..masking import inert
from ..results import LEVELS
from ..server_subject import server_subjects
from ..settings import Settings
from ..subject import Subject
from ..validators.subject import ValidatorSubject
from .collection import Collection
from .engine import Engine
from .outcome import Outcome
from .seed import seeded
from .terminal import Terminal
from .workers import Workers


def set_up(config: pytest.Config, options: Mapping[str, Any]) -> None:
    try:
        settings, folder = configuration.load(options, dict.fromkeys([config.invocation_params.dir, config.rootpath]))
        settings = seeded(settings, config)
        gate = Gate(settings)
        engine = Engine(config, settings, _subjects(settings, folder))
        outcome = Outcome(engine, gate)
    except UsageError as error:
        raise pytest.UsageError("\n".join(map(inert, str(error).splitlines()))) from None
    for level in LEVELS:
        config.addinivalue_line("markers", f"{level.lower()}: a conformance check of level {level}")
    config.pluginmanager.register(engine)
    config.pluginmanager.register(Collection(engine, gate))
    if not engine.is_worker:
        config.pluginmanager.register(outcome)
        config.pluginmanager.register(Terminal(engine, outcome))
    if hasattr(config.hook, "pytest_configure_node"):
        config.pluginmanager.register(Workers(engine))


def _subjects(settings: Settings, folder: Path | None) -> list[Subject]:
    validators = [ValidatorSubject(spec, settings) for spec in dict.fromkeys(settings.validator)]
    return [*server_subjects(settings, folder), *validators]
