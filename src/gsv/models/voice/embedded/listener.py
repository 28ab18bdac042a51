"""The child process that transcribes."""

import sys
from pathlib import Path

from gsv.models.local.hosting import host
from gsv.models.local.kind import ModelKind, Serve
from gsv.models.local.names import HubModel, UnusableModelError, parse_model_name
from gsv.models.local.reports import OnProgress, Progress
from gsv.models.voice.embedded.server import use_a_provider

_MAIN_FILE = "model.bin"
_BESIDE_IT = ("config.json", "tokenizer.json", "vocabulary.json", "vocabulary.txt", "preprocessor_config.json")


def _import_server() -> Serve:
    from gsv.models.voice.embedded.whisper import serve

    return serve


def _parse_name(name: str) -> Path | HubModel:
    model = parse_model_name(name)
    return model / _MAIN_FILE if isinstance(model, Path) else model


def _fetch(model: HubModel, folder: Path, on_progress: OnProgress) -> list[Path]:
    """Fetches the model ready-made for CTranslate2 if the repository has that, or else converts it."""
    from gsv.models.local.hub import Repository
    from gsv.models.voice.embedded.whisper_conversion import DESCRIPTION_FILES, WEIGHTS, WhisperConverter

    repository = Repository(model, folder)
    if {_MAIN_FILE, "tokenizer.json"} <= set(repository.files):
        return repository.download([_MAIN_FILE, *(f for f in _BESIDE_IT if f in repository.files)], on_progress)
    if not {WEIGHTS, *DESCRIPTION_FILES} <= set(repository.files):
        raise UnusableModelError(model, "the repository has no Whisper model, for CTranslate2 or in safetensors")
    repository.download(list(DESCRIPTION_FILES), on_progress)
    try:
        converter = WhisperConverter(folder)  # refuses before the weights are downloaded
        repository.download([WEIGHTS], on_progress)
        on_progress(Progress(f"Converting {model}", 0, None))
        output = converter.write(folder / "converted")
    except (ValueError, KeyError) as error:
        raise UnusableModelError(model, f"it cannot be converted as a Whisper model ({error})") from error
    return sorted(output.iterdir(), key=lambda file: file.name != _MAIN_FILE)


WHISPER = ModelKind(
    extra="voice",
    import_server=_import_server,
    defaults=("Systran/faster-whisper-small", "openai/whisper-small"),  # one model; the first is half the download
    parse_name=_parse_name,
    fetch=_fetch,
    main_file=_MAIN_FILE,
    how_to_name="Set config/ai/transcription/model to a Whisper repository on Hugging Face, such as "
    "openai/whisper-base, or to the absolute path of a CTranslate2 folder. A hosted model needs its provider set.",
    use_a_provider=use_a_provider("transcription"),
)

if __name__ == "__main__":
    host(WHISPER, *sys.argv[1:])
