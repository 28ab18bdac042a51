"""Syscalls that the web console needs, and that any client may use."""

from gsv.protocol.calls import Call, Label, Result

LINK_PATH = "/login/link"


class LinkResult(Result):
    code: str  # open it as /login/link#CODE
    expires_at: int
    public_url: str | None  # config/server/public_url


class CreateLink(Call[LinkResult]):
    """Create a code that signs one browser in as the caller, once, within five minutes."""

    syscall = "web.link.create"


class SetupResult(Result):
    model: str | None  # None for the embedded model, which is not tried
    milliseconds: int


class SetUpModel(Call[SetupResult]):
    """Send a model one short request, and store the settings only if it answers. An empty text unsets a value."""

    syscall = "ai.setup"
    account: Label | None = None  # by default, the system's settings
    provider: Label = ""
    model: Label = ""
    endpoint: str | None = None  # None keeps the stored one
    api_key: str | None = None  # None keeps the stored one, unless the provider or the endpoint changes
    account_id: Label = ""
    fallback: bool = False  # these are the settings under ai/fallback/
