"""On a first run, offer to use a provider key that is in the environment."""

from gsv.cli.credentials import agrees
from gsv.cli.host import Host
from gsv.cli.model_choice import account_to_set, has_model, use
from gsv.models import found


def offer_found_key(host: Host) -> None:
    target, providers = host.client.target, found.providers_with_keys()
    declined = target.home.directory / "key-offer-declined"
    if not providers or target.login_name != "local" or declined.exists() or has_model(host):
        return
    for provider in providers:
        host.note(f"No model is set up, but {provider.key_variable} is in your environment.")
        if agrees(host, f"Store that key and use {provider.default_model} from {provider.name}?"):
            use(host, found.with_found_key(provider.name, account_to_set(host)))
            host.note("`gsv setup` has the other first steps.")
            return
    declined.touch()
