import re
from collections.abc import Sequence

from msgspec import Raw

from gsv.models.codec import encode
from gsv.models.errors import ModelError
from gsv.models.formats.encoder import CACHE_MARKER, Encoder, Json, fill_in_calls
from gsv.models.messages import AssistantMessage, Image, Tool, ToolCall, ToolResult, UserMessage

# Claude before 4.6 takes a thinking budget, as do the other servers that speak this format.
_CLAUDE_WITH_BUDGET = re.compile(r"claude-(3|\w+-4(?![-.][6-9]\b))")
_HOUR_MARKER = CACHE_MARKER | {"ttl": "1h"}
_MIN_BUDGET_TOKENS = 1024
_BUDGET_TOKENS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768, "max": 65536}


class AnthropicEncoder(Encoder):
    no_tools_choice = b'{"type":"none"}'
    reasoning_binds_prefix = True
    _open_role = ""
    _marker = CACHE_MARKER

    def cache_for_an_hour(self, is_wanted: bool) -> bool:
        asks = is_wanted and "claude" in self.endpoint.model and "no_cache_hints" not in self.quirks
        if (marker := _HOUR_MARKER if asks else CACHE_MARKER) is not self._marker:
            self._marker = marker
            self._encode_heads({})
        return asks

    def add_user(self, message: UserMessage) -> None:
        self._add_blocks("user", _content(message.text, message.images))

    def add_assistant(self, message: AssistantMessage) -> None:
        layout = message.reasoning.data if message.reasoning else _content(message.text, ())
        self._add_blocks("assistant", fill_in_calls(layout, "tool_use", message.calls, _call))

    def add_result(self, result: ToolResult) -> None:
        content = _content(result.text, result.images) if result.images else result.text
        block: Json = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
        if result.is_error:
            block["is_error"] = True
        self._add_blocks("user", [block])

    def _add_blocks(self, role: str, blocks: list[Json]) -> None:
        """The last message stays open, because all results of a turn must share one."""
        if role == self._open_role:
            self._items += b","
        else:
            self._items += b"]}," if self._open_role else b""
            self._items += b'{"role":"%s","content":[' % role.encode()
            self._open_role, self._closing = role, b"]}"
        self._add_encoded(memoryview(encode(blocks))[1:-1])

    def _settings(self) -> Json:
        # A top-level marker follows the end of the conversation without changing the bytes of any message.
        # The one on the system prompt lets other conversations share that part.
        marker = {} if "no_cache_hints" in self.quirks else {"cache_control": self._marker}
        settings: Json = {"max_tokens": self.endpoint.max_tokens, **marker, **self._thinking()}
        if self.system:
            settings["system"] = [{"type": "text", "text": self.system, **marker}]
        return settings

    def _thinking(self) -> Json:
        effort, model = self.endpoint.reasoning, self.endpoint.model
        if effort is None or "no_thinking_this_turn" in self.quirks:
            return {}
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        if "claude" in model and not _CLAUDE_WITH_BUDGET.search(model):
            effort = "low" if effort == "minimal" else effort
            return {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": effort}}
        if self.endpoint.max_tokens <= _MIN_BUDGET_TOKENS:
            remedy = f"Raise ai/max_tokens above {_MIN_BUDGET_TOKENS}, or set ai/reasoning to none."
            raise ModelError("setup", f"The output limit leaves {model} no room to think.", remedy)
        budget = min(_BUDGET_TOKENS[effort], self.endpoint.max_tokens * 3 // 4)  # the rest is for the answer
        return {"thinking": {"type": "enabled", "budget_tokens": max(budget, _MIN_BUDGET_TOKENS)}}

    def _tool(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}


def _call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": Raw(call.arguments)}


def _content(text: str, images: Sequence[Image]) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": text}] if text else []
    for image in images:
        source = {"type": "base64", "media_type": image.mime_type, "data": image.base64}
        blocks.append({"type": "image", "source": source})
    return blocks
