from typing import Literal

ErrorKind = Literal[
    "setup",  # a setting is missing or malformed, and nothing was sent
    "auth",
    "model",
    "endpoint",
    "quota",
    "overflow",  # the prompt is too long: compact it and try again
    "window",  # the server's window is far smaller than the configured one
    "attachment",  # an image was refused: set images aside and try again
    "timeout",
    "unavailable",
    "rejected",
]

_PLAIN_ADVICE: dict[ErrorKind, str] = {
    "setup": "Check the model's settings.",
    "auth": "It needs a key that may use this model.",
    "model": "Choose another model.",
    "endpoint": "Check the server's address, and that it runs.",
    "quota": "Add credit there, or use another key.",
    "overflow": "Start a new chat, or send less at once.",
    "window": "Set the model's window to what the server has.",
    "attachment": "Send a smaller picture, or use a model that reads pictures.",
    "timeout": "Try again.",
    "unavailable": "Try again in a while.",
    "rejected": "If it happens again, change the model or its settings.",
}


class ModelError(Exception):
    """A failed call. Its text is for a person: the cause, the remedy, and never a secret."""

    def __init__(self, kind: ErrorKind, cause: str, advice: str = "") -> None:
        """`advice` may name config keys. A screen shows `plain_advice` in its place."""
        super().__init__(f"{cause} {advice}" if advice else cause)
        self.kind: ErrorKind = kind
        self.cause, self.advice, self.plain_advice = cause, advice, _PLAIN_ADVICE[kind]
        self.window_tokens: int | None = None  # the real window, if the server named it


class AddressRefusedError(ModelError):
    def __init__(self, host: str, address: str, setting: str = "ai/endpoint") -> None:
        super().__init__(
            "endpoint",
            f"The endpoint's host {host} is at {address}, which this account may not reach.",
            f"Change {setting}, or ask an administrator to add the host to config/net/allow_private.",
        )
        self.host, self.address = host, address


class Failure(Exception):
    """One failed attempt, not yet diagnosed. Its text may hold secrets, so it never leaves this package."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        kind: ErrorKind | None = None,
        labels: str = "",
        should_retry: bool | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind  # set when the cause is known without reading the provider's words
        self.evidence = f"{message} {labels}".lower()  # labels: the error's code, type and other fields
        self.should_retry = should_retry  # overrides what the diagnosis suggests
        self.retry_after_seconds: float | None = None


class Refused(ModelError):
    """The provider's safety filter stopped the answer. It will do so again while the same turn is in the prompt."""

    def __init__(self, cause: str) -> None:
        super().__init__("rejected", cause, "Reword the message, or set another ai/model.")


class TooManyImages(ModelError):
    """The provider refused the number or total size of the images, and no one image."""
