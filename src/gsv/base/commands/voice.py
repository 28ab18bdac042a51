import os
import posixpath
import threading
import time
from argparse import Namespace
from typing import get_args

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation, R
from gsv.protocol.calls import Call
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.voice import (
    MAX_AUDIO_BYTES,
    Encoding,
    Recording,
    Speak,
    SpokenAudio,
    Transcribe,
    audio_type,
    extension,
)

_PATIENCE_SECONDS = 8
_TYPES_BY_SUFFIX = {".mp3": "audio/mpeg", ".wav": "audio/wav", ".m4a": "audio/mp4", ".ogg": "audio/ogg"}
_ENCODINGS_BY_SUFFIX: dict[str, tuple[Encoding, ...]] = {
    ".mp3": ("mp3",),
    ".wav": ("linear16", "mulaw", "alaw"),
    ".ogg": ("opus",),
    ".opus": ("opus",),
    ".flac": ("flac",),
    ".aac": ("aac",),
}


def patiently(invocation: Invocation, request: Call[R]) -> R:
    """Explains a long wait to someone who watches it."""
    if not invocation.on_terminal:
        return invocation.call(request)
    reminder = threading.Timer(
        _PATIENCE_SECONDS, invocation.note, ["Still working. An embedded model is downloaded when it is first used."]
    )
    reminder.start()
    try:
        return invocation.call(request)
    finally:
        reminder.cancel()


def recording_type(name: str, data: bytes) -> str | None:
    return audio_type(data) or _TYPES_BY_SUFFIX.get(_suffix(name))


def recording_of(name: str, data: bytes) -> Recording:
    if not (mime_type := recording_type(name, data)):
        raise Invalid(f"{name} is not a recording. Give an mp3, wav, m4a, ogg, webm, flac, aac, amr, aiff or caf file.")
    if len(data) > MAX_AUDIO_BYTES:
        raise TooLarge(f"{name} is over {MAX_AUDIO_BYTES // 2**20} MiB. Split it, or compress it as mp3 or opus.")
    return Recording.of(data, mime_type)


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


@action(
    Option("file", metavar="FILE", help="mp3, wav, m4a, ogg, webm, flac and others; `-` reads standard input"),
    Option("--language", metavar="CODE", help="what is spoken, such as en or de (default: detect it)"),
    Option("--prompt", metavar="TEXT", help="names and terms that may occur"),
    flag("--translate", help="give the text in English"),
)
def transcribe(invocation: Invocation, args: Namespace) -> None:
    """Turn a recording into text.

    `--json` adds the language, the duration and timed segments, where the model gives them.
    """
    if args.file == "-":
        recording = recording_of("Standard input", invocation.read_stdin())
    else:
        recording = recording_of(args.file, invocation.read_file(args.file))
    request = Transcribe(recording, args.language, args.prompt, "translate" if args.translate else "transcribe")
    result = patiently(invocation, request)
    invocation.report(result, result.text)


@action(
    Option("text", nargs="+", metavar="TEXT", help="Markdown; `-` reads standard input"),
    Option("-o", "--output", metavar="FILE", help="save as .mp3, .wav, .ogg, .flac or .aac; `-` is standard output"),
    flag("--plain", help="do not take the text for Markdown"),
    Option("--voice", metavar="NAME", help="the speaker (default: ai/speech/speaker)"),
    Option("--model", metavar="NAME", help="the model (default: ai/speech/model)"),
    Option("--language", metavar="CODE", help="for a model that speaks several"),
    Option("--encoding", choices=get_args(Encoding), help="default: that of FILE, or else ai/speech/encoding"),
)
def speak(invocation: Invocation, args: Namespace) -> None:
    """Turn text into speech.

    Without `--output`, a terminal plays it. Elsewhere, or without a player, it
    goes to a new file, whose path is printed. `--json` holds the audio itself.
    """
    if args.output == "-" and (invocation.json or invocation.on_terminal):
        raise UsageError("`--output -` writes audio, so it goes with neither --json nor a terminal. Name a file.")
    encoding = _encoding(args.output or "-", args.encoding)
    text = invocation.text_or_stdin(" ".join(args.text))
    request = Speak(text, "plain" if args.plain else "markdown", args.model, args.voice, args.language, encoding)
    result = patiently(invocation, request)
    if result.audio is None:
        invocation.note("The text has nothing to say aloud, so no audio was made.")
        return invocation.report(result, "")
    is_converted = encoding is not None and result.encoding != encoding
    if is_converted:
        invocation.note(f"The provider cannot give a text this long as {encoding}, so it is {result.encoding}.")
    path = None
    if args.output == "-":
        invocation.write(result.audio.content())
    elif args.output and not is_converted:
        invocation.write_file(path := args.output, result.audio.content())
    elif invocation.on_terminal and not (invocation.json or args.output):
        path = _play(invocation, result.audio)
    elif args.output or not invocation.json:
        invocation.write_file(path := _new_name(result.audio), result.audio.content())
    return invocation.report(result, path or "")


def _encoding(output: str, given: Encoding | None) -> Encoding | None:
    suffix = _suffix(output)
    fitting = _ENCODINGS_BY_SUFFIX.get(suffix)
    if fitting and given not in (None, *fitting):
        raise UsageError(f"A {suffix} file cannot hold {given}. Leave out --encoding, or name another file.")
    if suffix and not (fitting or given):
        raise UsageError(f"Speech cannot be saved as {suffix}. End the name in {', '.join(_ENCODINGS_BY_SUFFIX)}.")
    return given or (fitting[0] if fitting else None)


def _new_name(audio: SpokenAudio) -> str:
    return f"speech-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.{extension(audio.mime_type)}"


def _play(invocation: Invocation, audio: SpokenAudio) -> str | None:
    from gsv.base.commands.playback import play_or_keep

    if kept := play_or_keep(audio):
        invocation.note("No player could play it, so it is saved:")
    return str(kept) if kept else None
