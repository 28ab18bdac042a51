"""Prices and window sizes from the genai-prices table, which is too heavy to keep in the kernel."""

import asyncio
import re
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from gsv.base.clock import DAY_MS, moment
from gsv.kernel.kernel import Kernel
from gsv.kernel.offload import offload
from gsv.kernel.store.columns import dump, load
from gsv.models.endpoint import Endpoint
from gsv.models.messages import Usage

NANO = 10**9  # money is counted in billionths of a dollar, so that sums are exact
CACHE_WRITE_FACTOR = 1.25  # times the price of input, where a price names none for writing to a cache
_HOUR_CACHE_WRITE_FACTOR = 2

_TABLE_NAMES = {"workers-ai": "cloudflare"}
_UNLISTED = "ollama"  # its models share names with hosted ones, but not their prices or windows
# Nobody can host these for themselves, so whoever serves them against a key passes on the maker's bill.
_CLOSED_MODEL = re.compile(r"claude|gemini|grok|gpt-(?!oss)|o[0-9]", re.IGNORECASE)
_PRICE_STEP_MS = 900_000  # a price that follows the time of day changes on a quarter of an hour


class Rates(Struct, frozen=True):
    """Dollars for a million tokens, for prompts longer than `above_tokens`."""

    above_tokens: int
    input: float
    output: float
    cache_read: float
    cache_write: float


class ModelFacts(Struct, frozen=True):
    tiers: tuple[Rates, ...] = ()  # none when the price is unknown
    window_tokens: int | None = None
    changes: tuple[tuple[int, tuple[Rates, ...]], ...] = ()  # other tiers, each from a time of the UTC day on
    is_exempt: bool = False  # from every budget

    def at(self, now_ms: int) -> "ModelFacts":
        begun = [tiers for since_ms, tiers in self.changes if since_ms <= now_ms % DAY_MS]
        return ModelFacts(begun[-1], self.window_tokens) if begun else self

    def with_hour_cache(self) -> "ModelFacts":
        tiers = (replace(tier, cache_write=tier.input * _HOUR_CACHE_WRITE_FACTOR) for tier in self.tiers)
        return replace(self, tiers=tuple(tiers))

    def nano_usd(self, usage: Usage) -> int | None:
        if not self.tiers:
            return None
        rates = next(tier for tier in reversed(self.tiers) if usage.input_tokens > tier.above_tokens)
        uncached = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        cached = usage.cache_read_tokens * rates.cache_read + usage.cache_write_tokens * rates.cache_write
        return round((uncached * rates.input + cached + usage.output_tokens * rates.output) * NANO / 10**6)


EMBEDDED = ModelFacts(is_exempt=True)


class Offer(Struct, frozen=True, array_like=True):
    """A model at an endpoint: all that its price depends on, but for the time."""

    provider: str
    url: str
    model: str
    is_resold: bool = False


class PriceBook:
    """Each model is looked up once a day, and remembered across restarts."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._known: dict[str, tuple[ModelFacts, int]] = {}
        self._one_lookup = asyncio.Lock()

    async def facts(self, endpoint: Endpoint) -> ModelFacts:
        if endpoint.provider == _UNLISTED:
            return ModelFacts()
        name = dump(offer := _offer(endpoint, endpoint.model))
        if name not in self._known or not self._is_fresh(self._known[name][1]):
            async with self._one_lookup:  # whoever waited here finds the answer in the store
                self._known[name] = await self._fetch(name, offer)
        return self._known[name][0]

    async def of_many(self, endpoint: Endpoint, models: list[str]) -> list[ModelFacts]:
        """These are not remembered."""
        if endpoint.provider == _UNLISTED or not models:
            return [ModelFacts() for _ in models]
        return await offload(look_up_all, [_offer(endpoint, model) for model in models], self._kernel.clock.now_ms())

    def _is_fresh(self, looked_up_at: int) -> bool:
        return self._kernel.clock.now_ms() // DAY_MS == looked_up_at // DAY_MS

    async def _fetch(self, name: str, offer: Offer) -> tuple[ModelFacts, int]:
        db = self._kernel.db
        row = await db.read(lambda tx: tx.one("SELECT facts, looked_up_at FROM model_facts WHERE model = ?", name))
        if row and self._is_fresh(row[1]):
            return load(row[0], ModelFacts), row[1]
        now = self._kernel.clock.now_ms()
        facts = await offload(look_up, offer, now)
        upsert = (
            "INSERT INTO model_facts VALUES (?, ?, ?)"
            " ON CONFLICT (model) DO UPDATE SET facts = excluded.facts, looked_up_at = excluded.looked_up_at"
        )
        await db.write(lambda tx: tx.run(upsert, name, dump(facts), now))
        return facts, now


def _offer(endpoint: Endpoint, model: str) -> Offer:
    parts = urlsplit(endpoint.url)
    is_resold = endpoint.credentials.are_given and bool(_CLOSED_MODEL.match(model.rpartition("/")[2]))
    return Offer(endpoint.provider, f"{parts.scheme}://{parts.hostname}{parts.path}", model, is_resold)


def look_up_all(offers: list[Offer], now_ms: int) -> list[ModelFacts]:
    return [look_up(offer, now_ms) for offer in offers]


def look_up(offer: Offer, now_ms: int) -> ModelFacts:
    """Prices are for the UTC day of `now_ms`. A name alone tells a model's window, but not an endpoint's price."""
    listed = _find(offer.model, provider_api_url=offer.url) or _find(
        offer.model, provider_id=_TABLE_NAMES.get(offer.provider, offer.provider)
    )
    if (model := listed or _find(offer.model.rpartition("/")[2])) is None:
        return ModelFacts()
    if not (listed or offer.is_resold):
        return ModelFacts(window_tokens=model.context_window)
    midnight = now_ms - now_ms % DAY_MS
    periods: list[tuple[int, tuple[Rates, ...]]] = []
    for since_ms in range(0, DAY_MS, _PRICE_STEP_MS):
        price = model.get_prices(moment(midnight + since_ms))
        is_known = price.input_mtok is not None or offer.model.endswith(":free")  # some are priced by other units
        tiers = _tiers(price) if is_known else ()
        if not periods or tiers != periods[-1][1]:
            periods.append((since_ms, tiers))
    return ModelFacts(periods[0][1], model.context_window, tuple(periods[1:]))


def _find(name: str, **where: Any) -> Any:
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(), name, **where).model
    except LookupError:
        return None


def _tiers(price: Any) -> tuple[Rates, ...]:
    plain = price.input_mtok or 0
    prices = [plain, price.output_mtok or 0, price.cache_read_mtok or plain, price.cache_write_mtok or plain]
    starts = sorted({-1, *(tier.start for each in prices for tier in getattr(each, "tiers", ()))})

    def rate(each: Any, start: int) -> float:
        reached = [tier.price for tier in getattr(each, "tiers", ()) if tier.start <= start]
        return float(reached[-1] if reached else getattr(each, "base", each))

    return tuple(Rates(start, *(rate(each, start) for each in prices)) for start in starts)
