"""Plays speech on the host. The native shell never comes here."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from gsv.protocol.voice import SpokenAudio, extension

# Each with the extensions that it plays. Some take any other file for samples, and play it as noise.
_ANY = ("mp3", "wav", "ogg", "flac", "aac")
_PLAYERS = {
    ("afplay",): ("mp3", "wav", "flac", "aac"),
    ("mpv", "--no-video", "--really-quiet"): _ANY,
    ("paplay",): ("mp3", "wav", "ogg", "flac"),
    ("mpg123", "-q"): ("mp3",),
    ("aplay", "-q"): ("wav",),
    ("ffplay", "-nodisp", "-autoexit", "-loglevel", "error"): _ANY,
}


def play_or_keep(audio: SpokenAudio) -> Path | None:
    """Returns a file that only this OS user can read, if no player could play it."""
    suffix = extension(audio.mime_type)
    with tempfile.NamedTemporaryFile(prefix="gsv-speech-", suffix=f".{suffix}", delete=False) as file:
        file.write(audio.content())
    path, is_needed = Path(file.name), False
    try:
        players = (player for player, suffixes in _PLAYERS.items() if suffix in suffixes and shutil.which(player[0]))
        is_needed = not any(_plays(player, path) for player in players)
    finally:
        if not is_needed:  # after Ctrl-C too
            path.unlink()
    return path if is_needed else None


def _plays(player: tuple[str, ...], path: Path) -> bool:
    done = subprocess.run([*player, path], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return done.returncode == 0 and not (player[0] == "ffplay" and done.stderr)  # it exits with 0 whatever happens
