"""What an endpoint says of its models. Each provider lists other fields, and most list only names."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gsv.models.endpoint import REASONING_LEVELS, Endpoint
from gsv.models.errors import ModelError

# Takes a URL, more of a query, and a body to post. It returns the answer's body.
Fetch = Callable[[str, str, bytes], Awaitable[bytes]]


class Listed(Struct, frozen=True):
    """None stands for what the provider does not say."""

    name: str
    window_tokens: int | None = None
    output_tokens: int | None = None
    sees_images: bool | None = None
    levels: tuple[str, ...] | None = None  # of reasoning
    usd: tuple[float, float, float] | None = None  # for a million tokens: input, output and cached input


class _Entry(Struct):
    id: str = ""
    name: Any = None
    aliases: list[str] | None = None
    capabilities: Any = None
    architecture: Any = None
    pricing: Any = None
    top_provider: Any = None
    meta: Any = None
    reasoning_efforts: Any = None
    context_length: Any = None  # OpenRouter and Ollama
    context_window: Any = None  # Groq
    max_context_length: Any = None  # Mistral
    max_input_tokens: Any = None  # Anthropic
    max_model_len: Any = None  # vLLM
    max_tokens: Any = None
    max_completion_tokens: Any = None


class _Page(Struct):
    data: list[_Entry] | None = None
    result: list[_Entry] | None = None  # Workers AI
    models: list[_Entry] | None = None  # Ollama's own API


async def offered(endpoint: Endpoint, fetch: Fetch) -> list[Listed]:
    """Raises `ModelError`."""
    if endpoint.provider == "workers-ai":
        url = f"{endpoint.base_url.removesuffix('/v1')}/models/search"
        page = _decoded(await fetch(url, f"task={quote('Text Generation')}&per_page=100", b""), _Page, endpoint)
        return [Listed(str(entry.name)) for entry in page.result or ()]
    query = "limit=1000" if endpoint.wire_format == "messages" else ""
    page = _decoded(await fetch(f"{endpoint.base_url}/models", query, b""), _Page | list[_Entry], endpoint)
    found: dict[str, Listed] = {}
    for entry in page if isinstance(page, list) else page.data or ():
        if entry.id and _at(entry.capabilities, "completion_chat") is not False:
            listed = _listed(entry)
            found |= {name: replace(listed, name=name) for name in (*(entry.aliases or ()), listed.name)}
    return list(found.values())


async def described(endpoint: Endpoint, fetch: Fetch) -> Listed | None:
    """Returns what is said of the endpoint's own model. Raises `ModelError`."""
    if endpoint.provider == "ollama":
        return await _loaded_by_ollama(endpoint, fetch)
    return next((each for each in await offered(endpoint, fetch) if each.name == endpoint.model), None)


async def _loaded_by_ollama(endpoint: Endpoint, fetch: Fetch) -> Listed:
    """Ollama chooses a window when it loads a model, and silently drops the messages that do not fit it."""
    api, named = f"{endpoint.base_url.removesuffix('/v1')}/api", msgspec.json.encode({"model": endpoint.model})
    can = _decoded(await fetch(f"{api}/show", "", named), _Entry, endpoint).capabilities
    await fetch(f"{api}/generate", "", named)  # with no prompt, it only loads the model
    running = _decoded(await fetch(f"{api}/ps", "", b""), _Page, endpoint).models or ()
    names = (endpoint.model.lower(), f"{endpoint.model.lower()}:latest")
    window = _count(*(entry.context_length for entry in running if str(entry.name).lower() in names))
    if not isinstance(can, list):
        return Listed(endpoint.model, window)
    return Listed(endpoint.model, window, sees_images="vision" in can, levels=None if "thinking" in can else ())


def _listed(entry: _Entry) -> Listed:
    can, kinds = entry.capabilities, _at(entry.architecture, "input_modalities")
    windows = (entry.context_length, entry.context_window, entry.max_context_length, entry.max_input_tokens)
    sight = (
        _at(can, "vision"),
        _at(can, "image_input", "supported"),
        "image" in kinds if type(kinds) is list else None,
    )
    return Listed(
        entry.id.removeprefix("models/"),  # Gemini's prefix, which its chat route does without
        _count(*windows, entry.max_model_len, _at(entry.meta, "n_ctx")),
        _count(entry.max_tokens, entry.max_completion_tokens, _at(entry.top_provider, "max_completion_tokens")),
        next((each for each in sight if isinstance(each, bool)), None),
        _levels(entry),
        _usd(entry.pricing),
    )


def _levels(entry: _Entry) -> tuple[str, ...] | None:
    can = entry.capabilities
    if isinstance(entry.reasoning_efforts, list):
        return tuple(level for level in REASONING_LEVELS if level in entry.reasoning_efforts)
    if _at(can, "reasoning") is False or _at(can, "thinking", "supported") is False:
        return ()
    if not _at(can, "effort", "supported"):
        return None
    off = ("none",) if _at(can, "thinking", "types", "disabled", "supported") else ()
    return (*off, *(level for level in REASONING_LEVELS if _at(can, "effort", level, "supported")))


def _usd(pricing: Any) -> tuple[float, float, float] | None:
    """OpenRouter gives dollars for one token, as text, and -1 where the price varies."""
    prompt, completion = _at(pricing, "prompt"), _at(pricing, "completion")
    try:
        rates = [
            round(float(each) * 10**6, 6) for each in (prompt, completion, _at(pricing, "input_cache_read") or prompt)
        ]
    except (TypeError, ValueError):
        return None
    return (rates[0], rates[1], rates[2]) if all(0 <= rate < 10**6 for rate in rates) else None


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _count(*values: Any) -> int | None:
    return next((value for value in values if type(value) is int and 0 < value < 10**9), None)


def _decoded(body: bytes, kind: Any, endpoint: Endpoint) -> Any:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError):
        raise ModelError("endpoint", f"{endpoint.base_url} does not list its models.", "Check ai/endpoint.") from None
