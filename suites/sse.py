"""HTTP+SSE, the transport of 2024-11-05. Its rules hold whichever revision is spoken over it."""

from urllib.parse import urljoin

from pytest_mcpconf.catalogue import ADVICE, MUST, SSE, Stage, check
from pytest_mcpconf.jsonvalues import shown
from pytest_mcpconf.revisions import LEGACY, MODERN
from pytest_mcpconf.server import Server
from pytest_mcpconf.shapes.vocabulary import is_uri
from pytest_mcpconf.transports.http import endpoint_of
from pytest_mcpconf.transports.records import Exchange
from pytest_mcpconf.verdicts import Breach, expect, outcome

from .probes.knocking import knock, opening_request
from .probes.traffic import flaws, no_flaws


def _stream(server: Server) -> Exchange:
    stream = server.connections[0].stream
    assert stream
    return stream


@check("sse.stream-endpoint", MUST, on=SSE,
       spec="https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse",
       fix="Answer GET with Content-Type: text/event-stream.")
async def get_opens_a_stream(server: Server) -> None:
    """A GET on the SSE endpoint opens an event stream."""
    if not (stream := _stream(server)).is_stream:
        raise Breach("text/event-stream", stream.content_type or "no Content-Type", stream)


@check("sse.endpoint-event", MUST, on=SSE,
       spec="https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse",
       fix="Send the bare URI as the data of the endpoint event, percent-encoded.")
async def endpoint_is_a_uri(server: Server) -> None:
    """A new stream receives an endpoint event whose data is the URI to POST to."""
    if not is_uri(endpoint := endpoint_of(_stream(server)) or " ", "URI_reference"):
        raise Breach("a URI", shown(endpoint), _stream(server))


@check("sse.post-endpoint", MUST, on=SSE,
       spec="https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse",
       fix="Accept each message with 202, and send any answer on the stream.")
def posts_are_accepted(server: Server) -> None:
    """The announced URI accepts client messages by POST."""
    basic = ("initialize", "notifications/initialized", server.plain_method)
    for exchange in server.exchanges:
        if (
            exchange.valid
            and exchange.status
            and exchange.method in basic
            and not exchange.excused
            and len(exchange.body) < 1000
        ):
            expect(exchange).that(exchange.accepted, "success")


@check("sse.message-events", ADVICE, on=SSE,
       spec="https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse",
       fix="Send each message as the data of one message event on the stream.")
def messages_come_as_events(server: Server) -> None:
    """Server messages, responses included, arrive on the stream as message events with JSON data."""
    no_flaws(flaws(server, "noise") + flaws(server, "misframed"), "JSON-RPC in message events")


@check("sse.concurrent-clients", ADVICE, on=SSE, stage=Stage.PROVOKE,
       spec="https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse",
       fix="Make a transport and a server object for each stream, and route POSTs by session.")
async def two_clients_at_once(server: Server) -> None:
    """A second client can connect while the first goes on being served."""
    await server.proven()
    other = server.another()
    with server.answering_for_silence():
        await other.open(beside_others=True)
        for session in (other, server):
            expect(await session.request(server.plain_method), "one of two clients").served()
    await other.close()


@check("sse.deprecated-only", ADVICE, advice_before=MODERN, on=SSE,
       spec="basic/transports/streamable-http#backward-compatibility",
       fix="Serve Streamable HTTP too, by convention at /mcp.")
async def streamable_http_is_offered_too(server: Server) -> None:
    """The server also offers Streamable HTTP, since HTTP+SSE is deprecated."""
    url = server.host.target.url
    for candidate in (url, urljoin(url.rstrip("/"), "mcp")):
        reply = await knock(server, candidate, opening_request(server, LEGACY[-1]))
        if (reply.status == 200 and b"jsonrpc" in reply.reply_body) or MODERN.encode() in reply.reply_body:
            return
    raise Breach("Streamable HTTP at this URL or at mcp beside it", outcome(reply), reply)
