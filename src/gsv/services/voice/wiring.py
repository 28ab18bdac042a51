from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.services.voice import speech, transcription
from gsv.services.voice.backends import VoiceBackends


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    stack.push_async_callback(kernel.provide(VoiceBackends(kernel, kernel.home.models / "voice")).close)


SUBSYSTEM = Subsystem(tables=(transcription.table, speech.table), start=_start)
