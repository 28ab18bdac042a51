"""Converters for option values. What they refuse is wrong usage."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from datetime import date
from typing import Any

import msgspec

from gsv.protocol.durations import parse_duration_ms
from gsv.protocol.proc import ConversationId
from gsv.protocol.sizes import parse_size_bytes


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at most 15 digits")
    return int(text)


def positive(text: str) -> int:
    if (number := count(text)) == 0:
        raise ArgumentTypeError("it must be 1 or more")
    return number


def amount(text: str) -> float:
    if not math.isfinite(number := float(text)) or number < 0:
        raise ArgumentTypeError(f"{text!r} is not a number of 0 or more")
    return number


def duration_ms(text: str) -> int:
    try:
        return parse_duration_ms(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error


def json_of(kind: Any) -> Callable[[str], Any]:
    def json(text: str) -> Any:
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.DecodeError as error:
            raise ArgumentTypeError(str(error)) from error

    return json


json_object = json_of(dict[str, Any])


def conversation_name(text: str) -> str:
    try:
        name: str = msgspec.convert(text, ConversationId)
    except msgspec.ValidationError as error:
        raise ArgumentTypeError(
            f"{text!r} cannot name a conversation. Use up to 64 letters, digits, spaces and .:-_"
        ) from error
    return name


def size_bytes(text: str) -> int:
    try:
        return parse_size_bytes(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error


def day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r} is not a date. Write it as 2027-03-14") from error
