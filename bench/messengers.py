"""A message's round trip through each messenger, and the memory that its bot takes: `python -m bench.messengers`.

The platforms and the model are stand-ins on loopback that answer at once. Telegram's round trip includes the 0.2 s
for which gsv waits for a forward after a text.
"""

import sys
import time
from contextlib import closing

from bench.scale import stand_ins  # noqa: F401 - it puts the tests' stand-ins on the path
from bench.scale.figures import median_ms
from bench.scale.rig import fresh_rig
from gsv.protocol.messengers import PLATFORMS


def _until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.0005)


def _mib(process):
    return process.memory_info().rss / 2**20


def _measure(rig, kind, api):
    def turn(text="hi"):
        count = len(api.sent)
        api.write(text)
        _until(lambda: len(api.sent) > count)

    platform, before = PLATFORMS[kind], _mib(rig.kernel)
    tokens = {token.field: text for token, text in zip(platform.tokens, api.tokens, strict=True)}
    rig.call(platform.set_bot(**tokens, endpoint=api.url))
    _until(lambda: kind == "telegram" or api.connection)
    turn(rig.call(platform.link()).code)
    round_trip = median_ms(turn)
    child = sum(_mib(each) for each in rig.kernel.children() if kind in each.cmdline())
    print(f"| {kind.title()} | {round_trip:.1f} ms | {before:.0f} MiB | {_mib(rig.kernel):.0f} MiB | {child:.0f} MiB |")


def main():
    from support.discord import DiscordApi
    from support.model import ScriptedModel
    from support.slack import SlackApi
    from support.telegram import BotApi

    print("| Messenger | Round trip | Kernel, no bot | Kernel, after use | Child |\n|---|---|---|---|---|")
    for kind, stand_in in {"telegram": BotApi, "discord": DiscordApi, "slack": SlackApi}.items():
        if kind in (sys.argv[1:] or PLATFORMS):
            with (
                closing(ScriptedModel()) as model,
                closing(stand_in()) as api,
                fresh_rig(model.url.removesuffix("/v1/chat/completions")) as rig,
            ):
                _measure(rig, kind, api)


if __name__ == "__main__":
    main()
