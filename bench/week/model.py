"""A scripted Anthropic Messages server. It plays the turn under way, checks each request and keeps the bill."""

import json
import re
from itertools import count

from aiohttp import web

from bench.model import tool_call
from bench.week import pricing, script

SUMMARY_CHARS = 2000


class Model:
    def __init__(self, folder):
        self.folder, self.records, self.missing, self.requests = folder, [], [], []
        self._caches, self._serials = (pricing.Cache(), pricing.Cache(3600)), count()
        self.turn, self.now, self.is_answered = None, 0, True

    def begin(self, turn):
        self.turn, self.now, self.is_answered = turn, turn.at, False
        self._step, self._awaited, self._has_looked_back = 0, f"BEGIN-ask-{turn.name}-", False

    async def handle(self, http_request):
        self.requests.append(request := await http_request.json())
        is_step = self._is_step(request)
        content = self._play(request) if is_step else [_text(_summary(request))]
        blocks, output = pricing.blocks_of(request), pricing.tokens_of(content)
        charge, for_an_hour = (cache.charge(blocks, self.now) for cache in self._caches)
        usd_output = output * pricing.USD_OUTPUT
        self.records.append(
            charge._asdict()
            | {"job": self.turn.job if self.turn else "chat", "is_step": is_step, "usd_output": usd_output}
            | {"usd": charge.usd + usd_output, "usd_1h": for_an_hour.usd + usd_output}
        )
        self.now += script.STEP_SECONDS
        usage = {
            "input_tokens": charge.plain,
            "cache_read_input_tokens": charge.read,
            "cache_creation_input_tokens": charge.written,
            "output_tokens": output,
        }
        return _response(request, f"msg_{next(self._serials)}", content, usage)

    def _is_step(self, request):
        """Any other request is the product's own, such as one for a summary."""
        if self.is_answered or not request.get("tools"):
            return False
        roles = [message["role"] for message in request["messages"]]
        start = max((index + 1 for index, role in enumerate(roles) if role == "assistant"), default=0)
        return self._awaited in json.dumps(request["messages"][start:])

    def _play(self, request):
        turn, step, shown = self.turn, self._step, json.dumps(request)
        notes = [turn.note(earlier) for earlier in range(1, step)] if turn.job == "task" else []
        newest = turn.reads[max(0, step - 5) : step]
        needs = [*turn.needs, *notes, *(mark for name in (f"ask-{turn.name}", *newest) for mark in script.marks(name))]
        if self._has_looked_back:
            needs += script.marks(turn.reads[0])
        self.missing += [f"{turn.name}, step {step}: {need}" for need in needs if need not in shown]
        if step < len(turn.reads):
            self._step += 1
            said = [_text(turn.note(step))] if step and turn.job == "task" else []
            return [*said, self._call(request, "path", f"{self.folder}/{turn.reads[step]}.txt")]
        if turn.reads and not self._has_looked_back and script.marks(turn.reads[0])[1] not in shown:
            # The answer needs the first file too. If that was taken out, it is fetched again, and paid for.
            self._has_looked_back = True
            if pointer := re.search(rf"BEGIN-{turn.reads[0]}-[^`]*`(proc show \d+)`", shown):
                return [self._call(request, "run", pointer[1])]
            return [self._call(request, "path", f"{self.folder}/{turn.reads[0]}.txt")]
        self.is_answered = True
        return [_text(turn.answer)]

    def _call(self, request, kind, value):
        tools = [{"function": each | {"parameters": each["input_schema"]}} for each in request["tools"]]
        call, self._awaited = tool_call(tools, kind, value), f"toolu{next(self._serials):020}"
        return {"type": "tool_use", "id": self._awaited, "name": call["name"], "input": json.loads(call["arguments"])}


def _summary(request):
    """A good summary: it keeps every fact that it was shown."""
    facts = dict.fromkeys(re.findall(r"FACT-[\w-]+", json.dumps(request)))
    return "\n".join([*facts, script.prose("summary", SUMMARY_CHARS)])


def _text(text):
    return {"type": "text", "text": text}


def _response(request, message_id, content, usage):
    ending = {"stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn", "stop_sequence": None}
    message = {"id": message_id, "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    if not request.get("stream"):
        return web.json_response(message | ending | {"content": content})
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(content):
        if block["type"] == "text":
            start, delta = _text(""), {"type": "text_delta", "text": block["text"]}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=body, content_type="text/event-stream")
