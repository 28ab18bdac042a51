"""On a first run, offer to use a provider key that is in the environment."""

import os

from gsv.cli.credentials import agrees
from gsv.cli.host import Host
from gsv.models.providers import PROVIDERS
from gsv.protocol.accounts import ListAccounts
from gsv.protocol.config import GetConfig, SetConfig

_MODEL_KEYS = ("provider", "endpoint", "model")


def _has_model(host: Host) -> bool:
    agents = [account.uid for account in host.call(ListAccounts()).accounts if account.relation == "personal-agent"]
    uid = agents[0] if agents else host.client.identity.process.uid
    return any(
        entry.source != "default"
        for key in _MODEL_KEYS
        for entry in host.call(GetConfig(f"users/{uid}/ai/{key}")).entries
    )


def offer_found_key(host: Host) -> None:
    target, identity = host.client.target, host.client.identity
    declined = target.home.directory / "key-offer-declined"
    found = [
        (provider, variable)
        for provider in PROVIDERS.values()
        if (variable := provider.key_variable) and os.environ.get(variable) and "{" not in (provider.url or "")
    ]  # a URL with a placeholder needs more than a key
    if not found or target.login_name != "local" or declined.exists() or _has_model(host):
        return
    scope = "config" if identity.admin else f"users/{identity.process.uid}"
    for provider, variable in found:
        host.note(f"No model is set up, but {variable} is in your environment.")
        if agrees(host, f"Store that key and use {provider.default_model} from {provider.name}?"):
            host.call(SetConfig(f"{scope}/ai/provider", provider.name))
            host.call(SetConfig(f"{scope}/ai/api_key", os.environ[variable].strip()))
            host.note(f"Done. `gsv config set {scope}/ai/model NAME` chooses another model.")
            return
    declined.touch()
