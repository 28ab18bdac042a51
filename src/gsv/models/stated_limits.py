"""Reads from a refusal which output limit or reasoning level the provider would take."""

import re
from collections.abc import Collection

from gsv.models.endpoint import REASONING_LEVELS, nearest_level
from gsv.models.errors import Failure

# One request is larger than the plan allows in a whole minute, so no wait can help.
OVER_THE_PLAN = re.compile(r"request too large.{0,300}?limit:? (\d{1,9}), requested:? (\d{1,9})", re.DOTALL)
_OUTPUT_LIMIT = re.compile(
    r"max_(?:completion_|output_)?tokens.{0,120}?"
    r"(?:less than or equal to|at most|expected a value <=|\d > |is \[1,)\W{0,3}(\d{3,9})",
    re.DOTALL,
)
_LEVEL = re.compile(
    r"\beffort\b|reasoning_effort|thinking[ _.](level|type|budget)|support (thinking|reasoning)"
    r"|reasoning is mandatory|only works in thinking|thinking.{0,40}(disabled|not supported)"
)
_SHORTEST_USEFUL_REPLY_TOKENS = 1024


def smaller_output_limit(failure: Failure, max_tokens: int) -> int | None:
    if over := OVER_THE_PLAN.search(failure.evidence):
        room = max_tokens - (int(over[2]) - int(over[1]))
        # Half of the room is left for the prompt to grow into.
        fits = _SHORTEST_USEFUL_REPLY_TOKENS <= room < max_tokens
        return max(room // 2, _SHORTEST_USEFUL_REPLY_TOKENS) if fits else None
    stated = _OUTPUT_LIMIT.search(failure.evidence) if failure.status in (400, 422) else None
    return int(stated[1]) if stated and 0 < int(stated[1]) < max_tokens else None


def refuses_level(failure: Failure) -> bool:
    """A model that reasons only on another route is not made to do without: its owner is told of that route."""
    return failure.status in (400, 422) and bool(_LEVEL.search(failure.evidence)) and "/responses" not in str(failure)


def next_level(failure: Failure, refused: str, tried: Collection[str]) -> str | None:
    """Returns None where the model seems to take no level at all."""
    words = str(failure).lower()
    quoted = [level for level in REASONING_LEVELS if re.search(rf"""['"`]{level}['"`]""", words) and level not in tried]
    if quoted:
        return nearest_level(refused, quoted)
    if refused == "none" or re.search(rf"\b{refused}\b", words):
        return nearest_level(refused, [level for level in ("low", "medium", "high") if level not in tried])
    return None
