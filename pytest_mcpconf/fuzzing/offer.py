"""What a server offers, as far as fuzzing needs to know."""

from dataclasses import dataclass
from typing import NamedTuple

from ..jsonvalues import Json


class AllowedTool(NamedTuple):
    """A tool that --mcp-call allows."""

    name: str
    schema: Json
    arguments: Json  # the user's, or an example from the schema


@dataclass(frozen=True)
class Offer:
    modern: bool
    transport: str
    plain_method: str
    capabilities: frozenset[str]  # such as "tools" and "resources.subscribe"
    prompts: list[Json]
    tools: list[AllowedTool]
