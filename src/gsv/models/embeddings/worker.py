"""The child process that embeds."""

import sys
from pathlib import Path

from gsv.models.local.hosting import host
from gsv.models.local.kind import ModelKind, Serve
from gsv.models.local.names import HubModel, UnusableModelError, parse_model_name
from gsv.models.local.reports import OnProgress

_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # the smallest first


def _import_server() -> Serve:
    from gsv.models.embeddings.server import serve

    return serve


def _parse_name(name: str) -> Path | HubModel:
    model = parse_model_name(name)
    return min(model.glob("**/*.onnx"), default=model / "model.onnx") if isinstance(model, Path) else model


def _fetch(model: HubModel, folder: Path, on_progress: OnProgress) -> list[Path]:
    from gsv.models.local.hub import Repository

    repository = Repository(model, folder)
    files = [file for file in ([model.selector] if model.selector else _FILES) if file in repository.files]
    if not files or "tokenizer.json" not in repository.files:
        raise UnusableModelError(model, "the repository lacks an ONNX model or tokenizer.json")
    return repository.download([files[0], "tokenizer.json"], on_progress)


EMBEDDINGS = ModelKind(
    extra="recall",
    import_server=_import_server,
    defaults=(),
    parse_name=_parse_name,
    fetch=_fetch,
    main_file="*.onnx",
    how_to_name="Set config/search/embedding_model to a Hugging Face repository, or the absolute path of a folder,"
    " with an ONNX model and its tokenizer.json.",
    use_a_provider="Until then, search uses keywords alone.",
)

if __name__ == "__main__":
    host(EMBEDDINGS, *sys.argv[1:])
