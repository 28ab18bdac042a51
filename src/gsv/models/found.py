"""The models that a machine already has: keys in its environment, and Ollama. The CLI imports this."""

import os
from urllib.parse import urlsplit

from gsv.models.providers import PROVIDERS, Provider
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.models import ListModels, ModelsResult
from gsv.protocol.web import SetUpModel


def _key_of(provider: Provider) -> str:
    variable = provider.key_variable or ""
    if os.environ.get(variable.replace("_API_KEY", "_BASE_URL")) and variable.endswith("_API_KEY"):
        return ""  # the key is then for the service at that address
    return os.environ.get(variable, "").strip()


def providers_with_keys() -> list[Provider]:
    """One whose URL has a placeholder needs more than a key."""
    return [provider for provider in PROVIDERS.values() if _key_of(provider) and "{" not in (provider.url or "")]


def with_found_key(name: str, account: str | None, model: str = "") -> SetUpModel:
    """The endpoint is unset, so the key goes to its own provider alone."""
    if (provider := PROVIDERS.get(name)) not in providers_with_keys() or provider is None:
        raise NotFound(f"The environment has no key for {name}. Give the key yourself.")
    return SetUpModel(account, name, model, endpoint="", api_key=_key_of(provider))


def with_ollama(account: str | None, model: str) -> SetUpModel:
    """OLLAMA_HOST may lack its scheme and port, as Ollama allows."""
    endpoint, usual = "", urlsplit(PROVIDERS["ollama"].url or "")
    if given := os.environ.get("OLLAMA_HOST", "").strip().rstrip("/"):
        try:
            url = urlsplit(given if "://" in given else f"http://{given}")
            port = "" if url.port or "://" in given else f":{usual.port}"
        except ValueError as error:
            raise Invalid("OLLAMA_HOST is not an address. Write it as HOST:PORT.") from error
        place = url.netloc if url.hostname else f"localhost{url.netloc}"
        endpoint = f"{url.scheme}://{place}{port}{url.path}{usual.path}"
    return SetUpModel(account, "ollama", model, endpoint, api_key="")


def ask_ollama(account: str | None) -> ListModels:
    return ListModels(unsaved=with_ollama(account, "any"))


def chat_models(listed: ModelsResult) -> list[str]:
    return [model.name for model in listed.models if "embed" not in model.name.lower()]
