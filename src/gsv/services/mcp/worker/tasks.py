"""Calls a tool that runs only as a task, as in the protocol of 2025-11-25, which the SDK does not do."""

import asyncio
from dataclasses import replace
from typing import Any

from mcp import types
from mcp.client import MCPMessage, SendNext
from pydantic import TypeAdapter

from gsv.services.mcp.worker.calls import CURRENT

_ANY = TypeAdapter(dict[str, Any])
_POLL_SECONDS = (0.05, 5)


class Tasks:
    """A middleware, so that the task's result passes for the call's."""

    def __init__(self) -> None:
        self.has_seen_tools = False
        self._required: dict[str, bool] = {}

    async def __call__(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        if message.method == "tools/call" and self._required.get(message.params["name"]):
            begun = await call_next(replace(message, params={**message.params, "task": {}}))
            return await _result(message.context, begun["task"]) if "task" in begun else begun
        return await call_next(message)

    def note(self, tools: list[dict[str, Any]]) -> None:
        self.has_seen_tools = True
        self._required = {tool["name"]: tool.get("execution", {}).get("taskSupport") == "required" for tool in tools}


async def _result(session: Any, task: dict[str, Any]) -> dict[str, Any]:
    params = {"taskId": task["taskId"]}

    async def send(method: str) -> dict[str, Any]:
        answer: dict[str, Any] = await session.send_request(types.Request[Any, Any](method=method, params=params), _ANY)
        return answer

    shortest, longest = _POLL_SECONDS
    try:
        while task["status"] == "working":
            await CURRENT.get().progress(message=task.get("statusMessage"))
            await asyncio.sleep(min(max((task.get("pollInterval") or 1000) / 1000, shortest), longest))
            task = await send("tasks/get")
        return await send("tasks/result")  # a task that needs input asks for it while this waits
    except asyncio.CancelledError:
        await send("tasks/cancel")
        raise
