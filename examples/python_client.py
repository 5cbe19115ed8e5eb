"""A driver for the Python SDK (mcp 2). It takes the steps cancel, parallel and subscribe."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, suppress

from mcp import Client, StdioServerParameters, types


async def use(client, tool):
    arguments = {name: p["default"] for name, p in tool.input_schema["properties"].items() if "default" in p}
    async with AsyncExitStack() as stack:
        uris = arguments.get("uris", [])
        watched = [await stack.enter_async_context(client.listen(resource_subscriptions=[uri])) for uri in uris]
        with suppress(TimeoutError):
            async with asyncio.timeout(0.5 if tool.name == "hang" else None):
                print((await client.call_tool(tool.name, arguments)).model_dump_json(by_alias=True))
        for uri, updates in zip(uris, watched, strict=True):
            print(json.dumps({"subscription": uri, "updated": (await anext(updates)).uri}))


async def main(server):
    server = server if server.startswith("http") else StdioServerParameters(command=server)
    async with Client(server, elicitation_callback=lambda *_: asyncio.sleep(0, DECLINE)) as client:
        tools, errors = (await client.list_tools()).tools, []
        for group in [tools] if tools[0].name.startswith("parallel") else [[tool] for tool in tools]:
            errors += filter(None, await asyncio.gather(*(use(client, tool) for tool in group), return_exceptions=True))
    return repr(errors) if errors else 0


DECLINE = types.ElicitResult(action="decline")
sys.exit(asyncio.run(main(sys.argv[1])))
