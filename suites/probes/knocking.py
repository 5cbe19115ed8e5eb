"""Single HTTP exchanges outside any session, which stay off the record."""

import anyio

from pytest_mcpconf import wire
from pytest_mcpconf.server import Server
from pytest_mcpconf.session import Session
from pytest_mcpconf.transports.records import Exchange


def opening_request(server: Server, revision: str) -> Exchange:
    session = Session(server.host, revision)
    return session.prepare(session.hello(), {})


async def knock(server: Server, url: str, exchange: Exchange) -> Exchange:
    """Afterwards `reply_body` holds the whole body, or the start of a stream. A session that it opened is deleted."""
    exchange.url, web = url, server.host.web
    with anyio.move_on_after(server.settings.timeout) as scope:

        def changed() -> None:
            if exchange.verb == "GET" and exchange.is_stream and wire.SESSION_HEADER in exchange.headers:
                scope.cancel()  # it may stay silent for good

        body = await web.perform(exchange, changed, lambda event: scope.cancel() if event.data else None)
        exchange.reply_body = body or exchange.reply_body
    opened = exchange.reply_headers.get(wire.SESSION_HEADER.lower())
    if opened and exchange.method == "initialize":
        await knock(server, url, Exchange(verb="DELETE", headers=exchange.headers | {wire.SESSION_HEADER: opened}))
    return exchange
