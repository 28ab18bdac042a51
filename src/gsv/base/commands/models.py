"""`models`: what the endpoint offers."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.invocation import Invocation
from gsv.protocol.models import ListModels, ModelInfo

_UNKNOWN = "-"


def _row(model: ModelInfo, current: str | None) -> tuple[object, ...]:
    levels = model.reasoning_levels
    return (
        f"{model.name} (in use)" if model.name == current else model.name,
        *(_UNKNOWN if usd is None else f"${usd:g}" for usd in (model.input_usd, model.output_usd)),
        *(f"{count:,}" if count else _UNKNOWN for count in (model.window_tokens, model.output_tokens)),
        {True: "yes", False: "no", None: _UNKNOWN}[model.sees_images],
        _UNKNOWN if levels is None else ",".join(levels) or "no",
    )


@action(
    Option("word", nargs="?", default="", help="show only the names that hold this"),
    flag("--fallback", help="ask the fallback's endpoint"),
    Option("--account", metavar="NAME", help="ask this agent's endpoint (default: your personal agent's)"),
)
def models(invocation: Invocation, args: Namespace) -> None:
    """List the models that your endpoint offers, with their prices for a million tokens.

    A dash stands for what is not known. Choose one with `gsv config set config/ai/model NAME`.
    """
    result = invocation.call(ListModels(args.account, args.fallback))
    result.models = [model for model in result.models if args.word.lower() in model.name.lower()]
    rows = [_row(model, result.current) for model in result.models]
    table = invocation.table("MODEL INPUT OUTPUT WINDOW LONGEST-REPLY IMAGES REASONING", rows)
    invocation.report(result, table if rows else f"{result.endpoint} lists no such model.")
