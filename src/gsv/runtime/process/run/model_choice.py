"""Which model an account's settings name, and on what terms it may be called."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from msgspec import Struct

from gsv.kernel.addresses import is_reachable
from gsv.kernel.budget.prices import EMBEDDED, ModelFacts, PriceBook, Rates
from gsv.kernel.config import keys
from gsv.kernel.config.settings import SYSTEM, Setting, Settings, full_name
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.models.endpoint import Endpoint, resolve_endpoint
from gsv.models.errors import ErrorKind, ModelError
from gsv.models.local.runner import LocalModels, Progress
from gsv.protocol.remedies import Remedy

_LOCAL_TIMEOUT_SECONDS = 900  # a CPU may need minutes just to read a long prompt


class ErrorWithOwnRemedy(ModelError):
    """A failure that says in full what to do. For any other, the loop adds how to change a setting."""

    def __init__(self, kind: ErrorKind, cause: str, remedy: Remedy | None = None) -> None:
        super().__init__(kind, cause, remedy.text if remedy else "")
        self.remedy = remedy


class Model(Struct, frozen=True):
    endpoint: Endpoint
    facts: ModelFacts
    allow_address: Callable[[str, str], bool] | None
    notice: str | None = None

    @property
    def prompt_tokens(self) -> int:
        """Returns how much of the window a prompt may take."""
        window = self.endpoint.context_window_tokens
        return window - min(self.endpoint.max_tokens, window // 2)


@asynccontextmanager
async def chosen_model(
    kernel: Kernel, settings: Settings, on_progress: Callable[[Progress], None]
) -> AsyncIterator[Model]:
    if is_remote(settings):
        yield await _remote(kernel, settings, settings.optional(keys.PROVIDER), settings.optional(keys.ENDPOINT))
        return
    serving = kernel.service(LocalModels).serving(embedded_model_name(settings), on_progress)
    async with AsyncExitStack() as stack:
        try:
            served = await stack.enter_async_context(serving)
        except ModelError as error:
            remedy = Remedy(str(error), "Choose a provider, or another model.", "model")
            raise ErrorWithOwnRemedy(error.kind, "The embedded model did not start.", remedy) from error
        window = min(served.context_window_tokens, settings[keys.WINDOW])
        timeout = (
            settings[keys.GENERATION_TIMEOUT] / 1000
            if settings.setting(keys.GENERATION_TIMEOUT)
            else _LOCAL_TIMEOUT_SECONDS
        )
        endpoint = resolve_endpoint(
            provider="local",
            url=served.url,
            model=served.name,
            api_key=served.api_key,
            account_id=None,
            reasoning=settings.optional(keys.REASONING),
            max_tokens=min(settings[keys.MAX_TOKENS], window // 4),
            context_window_tokens=window,
            timeout_seconds=timeout,
        )
        notice = (
            f"Using the embedded model {served.name}, which is small. For a stronger one:"
            " `gsv config set config/ai/provider NAME` and `gsv config set config/ai/api_key -`."
        )
        yield Model(endpoint, EMBEDDED, None, notice)


def is_remote(settings: Settings) -> bool:
    return bool(settings.optional(keys.ENDPOINT)) or settings.optional(keys.PROVIDER) not in (None, "local")


def embedded_model_name(settings: Settings) -> str | None:
    named = embedded_model_setting(settings)
    if settings.optional(keys.PROVIDER) is None and settings.setting(keys.API_KEY):
        raise ModelError("setup", "A key is set, but not whose it is.", "Set ai/provider or ai/endpoint.")
    if named and not named.by_admin:  # it names a host file or a download of any size
        raise ModelError(
            "setup", "Only an administrator can choose the embedded model.", f"Unset {named.key}, or set ai/provider."
        )
    return named.value if named else None


def embedded_model_setting(settings: Settings) -> Setting | None:
    """A wider scope's model belongs to that scope's provider, and must not be taken for something to download."""
    named, provider = settings.setting(keys.MODEL), settings.setting(keys.PROVIDER)
    return None if named and provider and settings.is_wider(named, provider) else named


async def _remote(kernel: Kernel, settings: Settings, provider: str | None, url: str | None) -> Model:
    resolve = partial(
        resolve_endpoint,
        provider=provider,
        url=url,
        model=settings.optional(keys.MODEL),
        api_key=settings.optional(keys.API_KEY),
        account_id=settings.optional(keys.ACCOUNT_ID),
        reasoning=settings.optional(keys.REASONING),
        max_tokens=settings[keys.MAX_TOKENS],
        timeout_seconds=settings[keys.GENERATION_TIMEOUT] / 1000,
    )
    endpoint = resolve(context_window_tokens=settings[keys.WINDOW])
    facts = await kernel.service(PriceBook).facts(endpoint)
    if price := (settings.optional(keys.PRICES) or {}).get(endpoint.model):
        usd_in, usd_out, usd_cached = price
        facts = ModelFacts((Rates(-1, usd_in, usd_out, usd_cached, usd_in),), facts.window_tokens)
    chosen = settings.setting(keys.MODEL)
    if not facts.tiers and chosen and not chosen.by_admin and _administrator_pays(settings, endpoint):
        await kernel.db.read(partial(_require_consent, settings=settings, chosen=chosen))
    if facts.window_tokens and not settings.setting(keys.WINDOW):
        endpoint = resolve(context_window_tokens=facts.window_tokens)
    where = settings.setting(keys.ENDPOINT) or settings.setting(keys.PROVIDER)
    trusted = where and where.by_admin
    return Model(endpoint, facts, None if trusted else partial(is_reachable, settings[keys.ALLOW_PRIVATE]))


def _administrator_pays(settings: Settings, endpoint: Endpoint) -> bool:
    """A URL can hold credentials too."""
    source = settings.setting(keys.API_KEY) or settings.setting(keys.ENDPOINT)
    return bool(source and source.by_admin and endpoint.credentials.are_given)


def _require_consent(tx: Tx, settings: Settings, chosen: Setting) -> None:
    """No budget in dollars can hold a model with no price, so it runs only if an administrator chose it too."""
    account = settings.account
    scopes = (account.uid, account.owner_uid) if account else (SYSTEM, SYSTEM)
    sql = "SELECT 1 FROM config WHERE by_admin = 1 AND name IN (?, ?) AND value = ? AND scope IN (?, ?, ?)"
    if not tx.value(sql, keys.MODEL.name, chosen.name, chosen.value, SYSTEM, *scopes):
        raise ErrorWithOwnRemedy(
            "setup",
            f"The price of {chosen.value} is unknown and the key is an administrator's, so it needs their consent.",
            Remedy(
                f"They can set {chosen.key} to it themselves, or give its price in"
                f" {full_name(SYSTEM, keys.PRICES.name)}."
                f" To go back to the usual model: `gsv config unset {chosen.key}`.",
                "Ask them, or go back to the usual model.",
                "model",
            ),
        )
