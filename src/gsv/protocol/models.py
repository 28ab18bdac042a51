"""The models that an endpoint offers."""

from gsv.protocol.calls import Call, Label, Result
from gsv.protocol.web import SetUpModel


class ModelInfo(Result):
    """None stands for what neither the provider nor the price table says."""

    name: str
    window_tokens: int | None
    output_tokens: int | None
    sees_images: bool | None
    reasoning_levels: list[str] | None
    input_usd: float | None  # for a million tokens
    output_usd: float | None


class ModelsResult(Result):
    endpoint: str
    current: str | None
    models: list[ModelInfo]


class ListModels(Call[ModelsResult]):
    """Ask an account's endpoint which models it offers, and add their prices."""

    syscall = "ai.models"
    account: Label | None = None  # by default, the caller's personal agent
    fallback: bool = False  # ask the fallback's endpoint instead
    unsaved: SetUpModel | None = None  # ask as if these settings were stored; their account is the one that counts
