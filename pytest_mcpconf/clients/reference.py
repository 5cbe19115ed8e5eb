"""What scenarios use of the reference server. In a checkout, type checkers know it only by its folder's name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fixtures.server import core, lifecycle, protocol, session, sse, streamable, web, wire
else:
    from ..fixtures.server import core, lifecycle, protocol, session, sse, streamable, web, wire

__all__ = ["core", "lifecycle", "protocol", "session", "sse", "streamable", "web", "wire"]
