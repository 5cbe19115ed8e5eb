"""A request that arrives in pieces."""

from pytest_mcpconf.jsonvalues import encode
from pytest_mcpconf.server import Server
from pytest_mcpconf.verdicts import expect, outcome


async def judge_split_request(server: Server) -> None:
    """It is cut inside a character. Its unbroken twin shows what to expect."""
    meta = {"note": "naïve ✓"}
    whole, message = await server.send(server.plain(meta)), server.plain(meta)
    split = await server.start(message, cuts=(encode(message).index("✓".encode()) + 1,), valid=False)
    await server.wait(split)
    expect(split, "a request sent in two pieces").that(split.answered and split.code == whole.code, outcome(whole))
