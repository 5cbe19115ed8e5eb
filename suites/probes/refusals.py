"""Faulty requests whose refusal two checks judge: one its error, one its HTTP status."""

from pytest_mcpconf import wire
from pytest_mcpconf.jsonvalues import Json
from pytest_mcpconf.server import Server, shared
from pytest_mcpconf.transports.records import Exchange

from .reading import each_kind


@shared("jsonrpc.method-not-found")
async def unknown_method(server: Server) -> Exchange:
    return await server.request("mcpconf/unknown")


@shared("version.unsupported-error")
async def unknown_version(server: Server) -> list[Exchange]:
    past = await _each_kind_with(server, {wire.VERSION_KEY: wire.UNKNOWN_VERSION})
    return [*past, await server.send(server.plain({wire.VERSION_KEY: wire.FUTURE_VERSION}), valid=False)]


@shared("meta.required-fields")
async def no_capabilities(server: Server) -> list[Exchange]:
    return await _each_kind_with(server, {wire.CAPABILITIES_KEY: None})


async def _each_kind_with(server: Server, meta: Json) -> list[Exchange]:
    return [await server.send(server.message(*request, meta), valid=False) for request in await each_kind(server)]
