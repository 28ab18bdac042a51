"""Which back end and model an account's settings name, and on what terms they may be used."""

import re
from functools import partial

from msgspec import Struct

from gsv.kernel.addresses import is_reachable
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys as chat_keys
from gsv.kernel.config.keys import SPEAKER, SPEECH, Key, VoiceKeys
from gsv.kernel.config.settings import Setting, Settings
from gsv.models.voice.hosted.service import Account
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.remedies import Remedy

_WORKERS_AI_PREFIX = "@cf/"


class Choice(Struct, frozen=True):
    provider: str
    model: str | None  # None for the back end's usual one
    speaker: str | None
    account: Account


def choose(
    settings: Settings, caller: Caller, keys: VoiceKeys, model: str | None = None, speaker: str | None = None
) -> Choice:
    """`model` and `speaker` are the call's own."""
    chooser = settings.setting(keys.provider) or settings.setting(keys.account_id) or settings.setting(keys.endpoint)
    api_key, account_id = keys.api_key, keys.account_id
    if chooser:
        provider = settings.optional(keys.provider) or ("workers-ai" if chooser.name == account_id.name else "openai")
    elif settings.setting(keys.api_key):
        prefix = f"ai/{keys.task}"
        raise Invalid(
            f"A key for {keys.task} is set, but not whose it is.",
            remedy=Remedy(f"Set {prefix}/provider or {prefix}/endpoint.", "Choose its provider.", "voice"),
        )
    elif _chats_with_workers_ai(settings) and (model or settings[keys.model]).startswith(_WORKERS_AI_PREFIX):
        provider, api_key, account_id = "workers-ai", chat_keys.API_KEY, chat_keys.ACCOUNT_ID
    else:
        provider = "local"

    def meant_for_it(key: Key[str]) -> Setting | None:
        """What a wider scope set belongs to that scope's provider."""
        found = settings.setting(key)
        return None if found and chooser and settings.is_wider(found, chooser) else found

    named = meant_for_it(keys.model)
    may_name_files = caller.admin if model else named is None or named.by_admin
    model = model or (named.value if named else None)
    if model and model.startswith(_WORKERS_AI_PREFIX) and provider != "workers-ai":
        model = None
    if provider == "local" and model and not may_name_files:  # it names a host file or a download of any size
        raise Forbidden(
            "Only an administrator can choose an embedded model.",
            remedy=Remedy(
                f"Name none and unset your ai/{keys.task}/model, or set ai/{keys.task}/provider.",
                "Clear the model, or choose a provider.",
                "voice",
            ),
        )
    # With the embedded voice standing in, the configured speaker is one of the hosted model's.
    if keys is SPEECH and not speaker and (model or provider != "local") and (found := meant_for_it(SPEAKER)):
        speaker = found.value

    endpoint = settings.setting(keys.endpoint)
    is_trusted = endpoint is None or endpoint.by_admin
    account = Account(
        keys.task,
        settings.optional(keys.endpoint),
        settings.optional(api_key) or "",
        settings.optional(account_id),
        settings[keys.timeout] / 1000,
        None if is_trusted else partial(is_reachable, settings[chat_keys.ALLOW_PRIVATE]),
    )
    return Choice(provider, model, None if speaker == SPEAKER.default else speaker, account)


def _chats_with_workers_ai(settings: Settings) -> bool:
    """Only Cloudflare's own address counts, since that key may go nowhere else."""
    return (
        settings.optional(chat_keys.PROVIDER) == "workers-ai"
        and not settings.setting(chat_keys.ENDPOINT)
        and bool(settings.setting(chat_keys.ACCOUNT_ID) and settings.setting(chat_keys.API_KEY))
    )


def without_region(language: str | None) -> str | None:
    """Browsers say en-US, and the models know only en."""
    if not language:
        return None
    if not (code := re.fullmatch(r"([a-z]{2,3})(?:[-_][\w-]+)?", language.lower())):
        raise Invalid(f"{language!r} is not a language code. Give one such as en or de.")
    return code[1]
