"""The child process that speaks."""

import re
import sys
from pathlib import Path

from gsv.models.local.hosting import host
from gsv.models.local.kind import ModelKind, Serve
from gsv.models.local.names import HubModel, UnusableModelError
from gsv.models.local.reports import OnProgress
from gsv.models.voice.embedded.server import use_a_provider

_REPOSITORY = "rhasspy/piper-voices"
_VOICE_NAME = re.compile(rf"(?:{_REPOSITORY}:)?([a-z]+_[A-Z]+-\w+-\w+)")


def _import_server() -> Serve:
    from gsv.models.voice.embedded.piper_voice import serve

    return serve


def _parse_name(name: str) -> Path | HubModel:
    if name.startswith(("/", "~/")):
        return Path(name).expanduser()
    if match := _VOICE_NAME.fullmatch(name):
        return HubModel(_REPOSITORY, match[1])
    raise UnusableModelError(name, "it is neither an absolute path nor the name of a Piper voice")


def _fetch(model: HubModel, folder: Path, on_progress: OnProgress) -> list[Path]:
    from gsv.models.local.hub import Repository

    repository = Repository(model, folder)
    for file in repository.files:
        if file.endswith(f"/{model.selector}.onnx"):
            return repository.download([file, f"{file}.json"], on_progress)
    raise UnusableModelError(model, "the repository has no such voice")


PIPER = ModelKind(
    extra="voice",
    import_server=_import_server,
    defaults=("en_US-ljspeech-medium",),
    parse_name=_parse_name,
    fetch=_fetch,
    main_file="*.onnx",
    how_to_name=f"Set config/ai/speech/model to a voice of {_REPOSITORY} on Hugging Face, such as en_US-john-medium, "
    "or to the absolute path of its .onnx file. A hosted model needs its provider set.",
    use_a_provider=use_a_provider("speech"),
)

if __name__ == "__main__":
    host(PIPER, *sys.argv[1:])
