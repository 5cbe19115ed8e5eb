"""The one seed of a run that fuzzes."""

import secrets
from dataclasses import replace

import pytest

from ..settings import Settings

HANDED_DOWN = "mcpconf_seed"  # from the controller of pytest-xdist to its workers


def seeded(settings: Settings, config: pytest.Config) -> Settings:
    """The seed is empty unless something is fuzzed, and random unless the user chose one."""
    chosen = getattr(config, "workerinput", {}).get(HANDED_DOWN) or config.getoption("hypothesis_seed", None)
    seed = str(chosen or settings.seed or secrets.randbelow(10**9))
    return replace(settings, seed=seed if settings.fuzz or settings.validator else "")
