"""The entries of a model picker. static/model-lists.js asks for them."""

from gsv.protocol.errors import Invalid, Unavailable
from gsv.protocol.models import ListModels, ModelInfo
from gsv.server.console.page_request import PageRequest


async def offered(request: PageRequest, wanted: ListModels) -> list[dict[str, str]]:
    """A name can be typed without them, so an endpoint that has no list gives none."""
    try:
        return [{"name": model.name, "label": _label(model)} for model in (await request.call(wanted)).models]
    except (Invalid, Unavailable):
        return []


def _label(model: ModelInfo) -> str:
    if model.input_usd is None:
        return model.name
    return f"{model.name}: ${model.input_usd:g} in, ${model.output_usd:g} out, for a million tokens"
