"""Finds the message and the codes in the many shapes of a provider's error."""

import json
import re
from typing import Any

from gsv.models.errors import Failure

_MAX_DEPTH = 6
# An error inside a 200 reply has no status of its own, so it gets the one that it would have had.
_STATUS_BY_LABEL = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "invalid_request_error": 400,
}
_FAULT_OF_THE_REQUEST = re.compile(r"invalid_prompt|policy|content_filter|image|data_residency|context_length")
# Gemini gives its wait in `details[].retryDelay`. An error inside a stream has no header to give it in.
_WAIT = re.compile(r'(?:"retryDelay": "|try again in )(\d{1,6}(?:\.\d+)?)(m?s)\b')


def failure_from_response(status: int, body: bytes) -> Failure:
    text = body.decode(errors="replace")
    try:
        error = json.loads(text)
    except (ValueError, RecursionError):
        return Failure("" if text.lstrip().startswith("<") else text, status=status)
    return _failure(error, status)


def failure_in_reply(error: Any) -> Failure:
    fields = error if isinstance(error, dict) else {}
    code = str(fields.get("code"))
    if len(code) == 3 and code.isdecimal() and code[0] in "45":
        status = int(code)
    elif _FAULT_OF_THE_REQUEST.search(code):
        status = 400
    else:
        status = _STATUS_BY_LABEL.get(code) or _STATUS_BY_LABEL.get(str(fields.get("type")), 500)
    return _failure(error, status)


def _failure(error: Any, status: int) -> Failure:
    labels = json.dumps(error)
    failure = Failure(_message(error) or labels, status=status, labels=labels)
    if wait := _WAIT.search(labels):
        failure.retry_after_seconds = float(wait[1]) / (1000 if wait[2] == "ms" else 1)
    return failure


def _message(error: Any, depth: int = 0) -> str:
    if isinstance(error, str):
        return error
    if depth == _MAX_DEPTH:
        return ""
    if isinstance(error, list):
        return "; ".join(filter(None, (_message(each, depth + 1) for each in error)))
    if not isinstance(error, dict):
        return ""
    # OpenRouter puts the upstream provider's own words in `metadata.raw`.
    keys = ("message", "msg", "error", "errors", "detail", "metadata", "raw")
    return ": ".join(filter(None, (_message(error.get(key), depth + 1) for key in keys)))
