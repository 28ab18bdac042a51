"""Recognises refusals that a differently worded request can get around."""

import re

from gsv.models.endpoint import WireFormat
from gsv.models.errors import Failure
from gsv.models.providers import Quirk

_ABSENT = r"(missing|required|must be passed|must be provided)"
_UNKNOWN = r"(unsupported|not supported|unknown|unrecognized|not permitted|not allowed|extra_forbidden)"


def _both(first: str, second: str) -> str:
    return rf"{first}.{{0,160}}{second}|{second}.{{0,160}}{first}"


_SYMPTOMS: dict[WireFormat, tuple[tuple[Quirk, str], ...]] = {
    "chat": (
        ("max_completion_tokens", r"use\W+max_completion_tokens"),
        ("no_stream_options", r"stream_options"),
        ("no_cache_hints", r"cache_control|prompt_cache_key"),
        ("no_tool_choice", _both("tool_choice", _UNKNOWN)),
        ("reasoning_required", _both("reasoning_content", _ABSENT)),
        ("reasoning_refused", _both(r"(reasoning_content|messages\W.{0,40}reasoning)", _UNKNOWN)),
        ("signature_required", _both("thought_signature", _ABSENT)),
        ("short_call_ids", r"tool call id was|tool_calls\[\d+\]\.id\W+string too long"),
        ("alternating_roles", r"roles must alternate|successive user"),
        ("no_user_after_result", r"unexpected role 'user' after"),
    ),
    "responses": (
        ("no_encrypted_reasoning", r"encrypted content is not supported|" + _both(r"\Winclude['\"`]", _UNKNOWN)),
        ("no_reasoning_summary", r"reasoning[. ]summar"),
        ("no_cache_hints", r"prompt_cache_key"),
        ("no_storage", r"\bstore\b"),
    ),
    "messages": (
        ("no_cache_hints", r"cache_control"),
        ("no_thinking_this_turn", r"expected `thinking`|must start with a thinking block"),
    ),
}
_STALE_REASONING = (
    r"bound to a different conversation|(invalid|corrupted).{0,20}signature|signature.{0,40}(invalid|not valid)"
    r"|thinking.{0,80}cannot be modified|invalid.{0,20}redacted_thinking|invalid_encrypted_content"
    r"|encrypted content.{0,80}could not be|item\W.{0,20}rs_.{0,160}(not found|required following)"
    r"|without its required 'reasoning' item"
)


def quirks_shown_by(failure: Failure, wire_format: WireFormat) -> list[Quirk]:
    return [quirk for quirk, symptom in _SYMPTOMS[wire_format] if _shows(failure, symptom)]


def rejects_replayed_reasoning(failure: Failure) -> bool:
    return _shows(failure, _STALE_REASONING)


def may_reject_chain(failure: Failure) -> bool:
    """Servers word an expired id in many ways, and local history is always a fair second try."""
    return failure.status in (400, 404, 409, 410, 422) or bool(re.search(r"previous.response", failure.evidence))


def _shows(failure: Failure, symptom: str) -> bool:
    # llama.cpp reports a chat template's complaint as a 500.
    return failure.status in (400, 404, 422, 500) and re.search(symptom, failure.evidence, re.DOTALL) is not None
