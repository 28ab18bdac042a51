from gsv.base.commands.playback import play_or_keep
from gsv.base.commands.voice import patiently
from gsv.cli.host import Host
from gsv.protocol.voice import Speak


def say_aloud(host: Host, answer: str) -> None:
    audio = patiently(host, Speak(answer)).audio
    if audio is None:
        host.note("The answer has nothing to say aloud.")
    elif kept := play_or_keep(audio):
        host.note(f"No player could play the answer, so it is saved as {kept}")
