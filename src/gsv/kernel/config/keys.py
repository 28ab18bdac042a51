"""The registry of config keys, from which the reference page is generated. Subsystems `declare` their own too."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from msgspec import Struct

from gsv.kernel.approval.rules import parse_rules
from gsv.kernel.config import values
from gsv.models.providers import PROVIDERS

V = TypeVar("V")

DEFAULTS = Path(__file__).parents[2] / "defaults"
CONTEXT_PREFIX = "ai/context.d/"


class Key(Struct, Generic[V], frozen=True):
    name: str
    parse: Callable[[str], V]
    default: str | None
    description: str
    per_account: bool  # it may also be set under users/UID/
    secret: bool = False
    limit: bool = False  # people may lower what an administrator set, but not raise it
    admin_only: bool = False


KEYS: dict[str, Key[Any]] = {}
CHOOSERS: dict[str, tuple[str, ...]] = {}  # for each tied key, those that say where it is sent, by precedence


def declare(name: str, parse: Callable[[str], V], default: str | None, description: str, **traits: bool) -> Key[V]:
    traits.setdefault("per_account", name.startswith("ai/"))
    key = KEYS[name] = Key(name, parse, default, description, secret=name.endswith("api_key"), **traits)
    return key


def tie(*tied: Key[Any], to: tuple[Key[Any], ...]) -> None:
    """A scope that sets one of `to` inherits none of `tied`, so nobody can send a wider scope's key elsewhere."""
    CHOOSERS.update({key.name: tuple(chooser.name for chooser in to) for key in tied})


def secrets_sent_by(chooser: Key[Any]) -> list[Key[str]]:
    return [KEYS[name] for name, choosers in CHOOSERS.items() if chooser.name in choosers and KEYS[name].secret]


_whole, _line = values.whole(), values.line
_effort = values.one_of("none", "off", "minimal", "low", "medium", "high", "xhigh", "max")

PROVIDER = declare(
    "ai/provider", values.one_of(*PROVIDERS), None, "A preset. With neither this nor an endpoint, `local` answers."
)
MODEL = declare(
    "ai/model",
    _line,
    None,
    "The chat model; unset, the provider's usual one. For `local`, a GGUF file or hub repository.",
)
ENDPOINT = declare(
    "ai/endpoint", values.url, None, "Full URL. A path ending in `/responses` or `/messages` picks that format."
)
API_KEY = declare(
    "ai/api_key", _line, None, "The provider's key. A scope that sets its own endpoint or provider needs its own."
)
ACCOUNT_ID = declare("ai/account_id", _line, None, "The Cloudflare account, for `workers-ai`.")
PRICES = declare(
    "ai/prices",
    values.prices,
    None,
    "What this endpoint charges for a million tokens: `MODEL=INPUT/OUTPUT[/CACHED], ...`. For administrators.",
    admin_only=True,
)
tie(PROVIDER, ENDPOINT, API_KEY, ACCOUNT_ID, PRICES, to=(ENDPOINT, PROVIDER))
REASONING = declare(
    "ai/reasoning", _effort, None, "`none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`; unset, not sent."
)
MAX_TOKENS = declare("ai/max_tokens", _whole, "8192", "The longest reply, in tokens.")
WINDOW = declare(
    "ai/context_window_tokens", _whole, "256000", "The model's window. Unset, its known size beats this default."
)
MAX_CONTEXT_BYTES = declare(
    "ai/max_context_bytes", values.whole(0), "32768", "How much of each home's `context.d` is loaded."
)
MAX_TOOLS = declare(
    "ai/max_tools", values.whole(0), "200", "Tool calls in one run; then the model must answer.", limit=True
)
GENERATION_TIMEOUT = declare("ai/generation/timeout_ms", _whole, "180000", "For one model call, retries included.")
STREAMING = declare(
    "ai/generation/streaming",
    values.one_of("auto", "off"),
    "auto",
    "`off` sends clients whole replies only.",
    per_account=False,
)
APPROVAL = declare(
    "ai/tools/approval",
    parse_rules,
    (DEFAULTS / "approval.json").read_text("utf-8").strip(),
    "Approval rules. They come before those of wider scopes, and the built-in ones.",
)
DAILY_USD = declare(
    "ai/budget/daily_usd",
    values.dollars_or_off,
    "10",
    "For each person with their agents, or for one agent; or `off`.",
    limit=True,
)
DAILY_TOKENS = declare(
    "ai/budget/daily_tokens",
    values.count_or_off,
    "20000000",
    "The same, in tokens. Unset, it counts only models with no known price.",
    limit=True,
)
TIMEZONE = declare("ai/timezone", values.zone, None, "A person's time zone; unset, `server/timezone`.")

_APP = "For the `agent` app"
AGENT_ENDPOINT = declare("ai/agent/endpoint", values.url, None, f"{_APP}; unset, `ai/endpoint`.")
declare("ai/agent/model", _line, None, f"{_APP}; unset, `ai/model`.")
AGENT_API_KEY = declare("ai/agent/api_key", _line, None, f"{_APP}; unset, `ai/api_key`.")
# Without an endpoint of its own, the app's key goes where `ai/provider` and `ai/endpoint` say.
tie(AGENT_ENDPOINT, AGENT_API_KEY, to=(AGENT_ENDPOINT, ENDPOINT, PROVIDER))
declare("ai/agent/reasoning", _effort, None, f"{_APP}; unset, `ai/reasoning`.")
declare("ai/agent/tools", values.one_of("off", "readonly", "confirm", "all"), "confirm", f"{_APP}: its tool policy.")
declare("ai/agent/max_tools", _whole, "16", f"{_APP}: tool calls in one request.")
declare("ai/agent/slots", _whole, "8", f"{_APP}: saved conversations.")

SERVER_NAME = declare("server/name", _line, "gsv", "The installation's name, shown in /etc/hostname.")
SERVER_TIMEZONE = declare("server/timezone", values.zone, None, "The time zone of budget days; unset, the host's.")
SHELL_TIMEOUT = declare(
    "shell/timeout_ms", values.whole(1, 600_000), "30000", "For a native script that sets no timeout of its own."
)
SHELL_MAX_OUTPUT = declare("shell/max_output_bytes", values.whole(1, 2**26), "524288", "Output kept from one script.")
declare("shell/network_enabled", values.flag, "true", "For web access: whether native scripts have it.")
MAX_HOPS = declare(
    "proc/max_hops", _whole, "32", "Messages in one chain between processes with no person's message in between."
)
MAX_DEPTH = declare("proc/max_depth", _whole, "8", "Generations of children that processes may spawn.")
MAX_CHILDREN = declare(
    "proc/max_children", _whole, "200", "Processes in one tree that are busy, or less than an hour old."
)
MAX_INBOX = declare("proc/max_inbox", _whole, "1000", "Messages waiting for one process.")
ALLOW_PRIVATE = declare(
    "net/allow_private", values.hosts, "", "Private hosts, addresses or ranges that agents may reach."
)
MAX_RUNNING = declare(
    "jobs/max_running", _whole, "256", "Background runs at once; the rest queue. Chat has as many again."
)
MEMORY_RESERVE = declare(
    "jobs/memory_reserve_bytes", values.whole(0), str(256 * 2**20), "Kept free beside what a job declares."
)
UNDO_DAYS = declare("undo/keep_days", values.whole(0), "30", "How long old versions of files are kept.")
UNDO_BYTES = declare("undo/max_bytes", values.whole(0), str(2**30), "How much of them is kept for each person.")


def _context_key(name: str, default: str | None) -> Key[str]:
    return Key(name, values.text, default, "A part of every system prompt. Set it empty to drop it.", per_account=False)


for _file in sorted((DEFAULTS / "context.d").glob("*.md")):
    KEYS[CONTEXT_PREFIX + _file.name] = _context_key(CONTEXT_PREFIX + _file.name, _file.read_text("utf-8").strip())


def lookup(name: str) -> Key[Any] | None:
    if name not in KEYS and re.fullmatch(rf"{CONTEXT_PREFIX}\w[\w .-]{{0,100}}\.(?i:md)", name):
        return _context_key(name, None)
    return KEYS.get(name)


@cache
def host_zone_name() -> str:
    import tzlocal  # late: it reads several host files

    return tzlocal.get_localzone_name() or "UTC"
