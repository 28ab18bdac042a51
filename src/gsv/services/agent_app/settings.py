"""An account's settings as the app sees them: the owner's `ai/agent/*` in place of the usual `ai/*`."""

import re
from typing import Any
from urllib.parse import urlsplit

from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.config import keys
from gsv.kernel.config.keys import Key
from gsv.kernel.config.settings import Setting, Settings
from gsv.kernel.store.transaction import Tx
from gsv.models.providers import PROVIDERS
from gsv.runtime.process.run.model_choice import embedded_model_setting
from gsv.runtime.process.state.processes import Process
from gsv.services.agent_app import slots

MAX_TOOLS = keys.AGENT_MAX_TOOLS
_POLICY, _SLOTS = keys.AGENT_TOOLS, keys.AGENT_SLOTS
_REPLACED = {keys.MODEL.name: keys.AGENT_MODEL, keys.REASONING.name: keys.AGENT_REASONING}
_FORMAT = re.compile(r"/(chat/completions|responses|messages)/?$")


def _service(url: str) -> tuple[str, ...]:
    """Returns the endpoint without its wire format. The rest of the path stays, since a gateway routes by it."""
    parts = urlsplit(url)
    return parts.scheme, parts.netloc, _FORMAT.sub("", parts.path), parts.query


class AppSettings(Settings):
    def __init__(self, tx: Tx, account: Account) -> None:
        super().__init__(tx, account)
        self._owners = Settings(tx, accounts.get(tx, account.owner_uid))
        self.preset: str = self._owners[_POLICY]
        self.slots: int = self._owners[_SLOTS]

    @classmethod
    def of(cls, tx: Tx, process: Process) -> "AppSettings":
        settings = cls(tx, accounts.get(tx, process.uid))
        settings.preset = slots.preset(tx, process.root_pid) or settings.preset
        return settings

    def setting(self, key: Key[Any]) -> Setting | None:
        endpoint = self._owners.setting(keys.AGENT_ENDPOINT)
        if endpoint and keys.ENDPOINT.name in keys.CHOOSERS.get(key.name, ()):  # no other endpoint's key comes along
            if key is keys.API_KEY:
                return self._owners.setting(keys.AGENT_API_KEY) or self._usual_key_for(endpoint.value)
            return endpoint if key is keys.ENDPOINT else None
        if key is keys.API_KEY:
            return super().setting(keys.AGENT_API_KEY) or super().setting(key)
        return (self._owners.setting(_REPLACED[key.name]) if key.name in _REPLACED else None) or super().setting(key)

    def _usual_key_for(self, url: str) -> Setting | None:
        endpoint, provider = super().setting(keys.ENDPOINT), super().setting(keys.PROVIDER)
        preset_url = PROVIDERS[self.parse(keys.PROVIDER, provider.value)].url if provider else None
        usual = endpoint.value if endpoint else preset_url
        return super().setting(keys.API_KEY) if usual and _service(usual) == _service(url) else None

    def text(self, key: Key[Any]) -> str | None:
        usual = super().text(key)
        if key is keys.MAX_TOOLS:  # a limit, which an administrator may have set
            return str(min(self._owners[MAX_TOOLS], self.parse(key, str(usual))))
        return usual

    @property
    def provider(self) -> str:
        return self.optional(keys.PROVIDER) or ("custom" if self.setting(keys.ENDPOINT) else "local")

    @property
    def shown_endpoint(self) -> str | None:
        """Leaves out the endpoint's userinfo and query, which may hold a key."""
        if not (url := self.optional(keys.ENDPOINT) or PROVIDERS[self.provider].url):
            return None
        parts = urlsplit(url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def model(self) -> str | None:
        if self.shown_endpoint is None:
            return named.value if (named := embedded_model_setting(self)) else "embedded"
        usual = (each.default_model for each in PROVIDERS.values() if each.url == self.shown_endpoint)
        return self.optional(keys.MODEL) or next(usual, None)
