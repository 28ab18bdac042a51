from collections.abc import Sequence

from gsv.models.endpoint import Endpoint
from gsv.models.formats.encoder import CACHE_MARKER, Encoder, Json, data_url, result_text
from gsv.models.messages import AssistantMessage, Tool, ToolCall, ToolResult, UserMessage
from gsv.models.providers import Quirk

_UNSIGNED_CALL = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatEncoder(Encoder):
    def __init__(self, endpoint: Endpoint, quirks: frozenset[Quirk], system: str, tools: Sequence[Tool]) -> None:
        super().__init__(endpoint, quirks, system, tools)
        self._user_may_speak = True
        self._follows_result = False
        self._results_due = 0
        self._results_with_images: list[ToolResult] = []
        if self.system:
            marked = [{"type": "text", "text": system, "cache_control": CACHE_MARKER}]
            self._add_item({"role": "system", "content": marked if self._marks_cache() else system})

    def add_user(self, message: UserMessage) -> None:
        needs_a_turn = "alternating_roles" in self.quirks and not self._user_may_speak
        if needs_a_turn or (self._follows_result and "no_user_after_result" in self.quirks):
            self._add_item({"role": "assistant", "content": "Noted."})
        self._user_may_speak = self._follows_result = False
        images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
        content = [{"type": "text", "text": message.text}, *images] if images else message.text
        self._add_item({"role": "user", "content": content})

    def add_assistant(self, message: AssistantMessage) -> None:
        state: Json = message.reasoning.data if message.reasoning else {}
        item: Json = {"role": "assistant", "content": message.text, **state.get("fields", {})}
        if "text_field" in state and "reasoning_refused" not in self.quirks:
            item[state["text_field"]] = message.thinking
        if message.calls:
            item["tool_calls"] = self._calls(message.calls, state.get("call_extras", ()))
            if "reasoning_required" in self.quirks:
                item.setdefault("reasoning_content", "")
        self._add_item(item)
        self._results_due = len(message.calls)
        self._user_may_speak, self._follows_result = not message.calls, bool(message.calls)

    def add_result(self, result: ToolResult) -> None:
        self._add_item({"role": "tool", "tool_call_id": result.call_id, "content": result_text(result)})
        self._results_due -= 1
        if result.images:
            self._results_with_images.append(result)
        # A tool message cannot hold an image, and nothing may come between the results of one turn.
        if self._results_with_images and not self._results_due:
            sources = ", ".join(f"{each.name} call {each.call_id}" for each in self._results_with_images)
            images = tuple(image for each in self._results_with_images for image in each.images)
            self._results_with_images.clear()
            self.add_user(UserMessage(f"[Tool output, not from the user: images from {sources}]", images))

    def _calls(self, calls: Sequence[ToolCall], extras: Sequence[Json | None]) -> list[Json]:
        items: list[Json] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in calls
        ]
        for item, extra in zip(items, extras, strict=False):
            if extra:
                item["extra_content"] = extra
        if "signature_required" in self.quirks:
            items[0].setdefault("extra_content", _UNSIGNED_CALL)
        return items

    def _settings(self) -> Json:
        limit = "max_completion_tokens" if "max_completion_tokens" in self.quirks else "max_tokens"
        settings: Json = {limit: self.endpoint.max_tokens}
        if "no_stream_options" not in self.quirks:
            settings["stream_options"] = {"include_usage": True}
        if self._marks_cache():
            settings["cache_control"] = CACHE_MARKER
        return settings | self._reasoning() | self._cache_key()

    def _reasoning(self) -> Json:
        effort = self.endpoint.reasoning
        if effort is None:
            return {}
        if "nested_reasoning" in self.quirks:
            return {"reasoning": {"effort": effort}}
        if "thinking_switch" not in self.quirks:
            return {"reasoning_effort": effort}
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}

    def _marks_cache(self) -> bool:
        wanted = "claude_cache_markers" in self.quirks and "claude" in self.endpoint.model
        return wanted and "no_cache_hints" not in self.quirks

    def _tool(self, tool: Tool) -> Json:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", "function": function}
