"""Faulty requests whose refusal two checks judge: one its error, one its HTTP status."""

from pytest_mcpconf import wire
from pytest_mcpconf.server import Server, shared
from pytest_mcpconf.transports.records import Exchange

from .listings import controls


@shared("jsonrpc.method-not-found")
async def unknown_method(server: Server) -> Exchange:
    return await server.request("mcpconf/unknown")


@shared("version.unsupported-error")
async def unknown_version(server: Server) -> list[Exchange]:
    meta = {wire.VERSION_KEY: wire.UNKNOWN_VERSION}
    return [await server.send(server.message(method, meta=meta), valid=False) for method in await controls(server)]


@shared("meta.required-fields")
async def no_capabilities(server: Server) -> list[Exchange]:
    meta = {wire.CAPABILITIES_KEY: None}
    return [await server.send(server.message(method, meta=meta), valid=False) for method in await controls(server)]
