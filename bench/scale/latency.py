"""The short waits that a person or an agent notices."""

import io
import statistics
import time
from contextlib import redirect_stdout
from functools import partial
from unittest.mock import patch

from bench.model import step_file
from bench.scale import seeding, web
from bench.scale.figures import Figure, median_ms, once_ms, p99
from bench.scale.rig import DEVICE
from gsv.cli.chat.live_view import LiveView
from gsv.protocol import config, fs, proc, sched, signals

_ANSWERS = {
    "paragraphs": lambda count: "\n".join(map(seeding.text, range(count))),
    "one code block": lambda count: "```python\n" + "total = sum(range(10))  # a line\n" * 5 * count + "```\n",
    "one list": lambda count: "".join(f"- {seeding.text(serial)}" for serial in range(count)),
}


def _tokens(rig):
    delays = [
        (time.monotonic() - float(sent)) * 1000
        for signal in rig.client.send("stream=150", rig.spawn())
        if isinstance(signal, signals.Stream)
        for sent in signal.event.delta.split()
    ]
    yield Figure("Streamed token, model to client, median", statistics.median(delays), limit=5)
    yield Figure("The same, p99", p99(delays), limit=5)


def _calls(rig):
    callee = rig.spawn()

    def by_a_person():
        asked = rig.call(proc.Ask(callee, "hello"))
        rig.call(proc.Wait(callee, asked.run_id))

    yield Figure("`proc call` to an idle process and back", median_ms(by_a_person), limit=10)

    rig.call(
        config.SetConfig(
            "users/1001/ai/tools/approval",
            '{"rules": [{"match": "fs.*", "action": "auto"}, {"match": "shell.*", "action": "auto"}]}',
        )
    )
    caller = rig.spawn()

    def by_a_process():
        rig.client.chat(f"shell=<proc call {callee} hello>", caller)
        rig.call(proc.Wait(callee))
        rig.call(proc.Wait(caller))

    yield Figure("The same from an agent's Shell, with all its model calls", median_ms(by_a_process))
    if not any("Reply to call" in message.content for message in rig.call(proc.History(caller, limit=6)).messages):
        raise RuntimeError("The calling process got no reply.")


def _schedules(rig):
    first_ms = int(time.time() * 1000) + 300
    due = [first_ms + 50 * serial for serial in range(20)]
    with rig.connect() as listener:
        for at_ms in due:
            rig.call(sched.Add(f"at {at_ms}", sched.At(at_ms), sched.ReminderTarget("now")))
        notices = (signal for signal in listener.signals() if signal.signal == "inbox.notice")
        late = [time.time() * 1000 - at_ms for at_ms, _ in zip(due, notices, strict=False)]
    yield Figure("Due time to a reminder's arrival, worst of 20", max(late), limit=50)


def _drawing_seconds(answer):
    """CPU time, with a frame for every 400 characters."""
    with redirect_stdout(io.StringIO()), patch.dict("os.environ", FORCE_COLOR="1"):
        view, began = LiveView(), time.process_time()
        with patch("gsv.cli.chat.live_view._FRAME_S", 0):
            for start in range(0, len(answer), 4):
                delta = signals.Delta("text_delta", answer[start : start + 4])
                view.show(signals.Stream("pid", "run", "default", start, delta))
                if start % 400 == 0:
                    view.tick()
        view.reply(answer)
        view.pause()
        return time.process_time() - began


def _terminal():
    for shape, answer in _ANSWERS.items():
        _drawing_seconds(answer(1))
        ratio = _drawing_seconds(answer(320)) / _drawing_seconds(answer(80)) / 4
        yield Figure(f"Terminal CPU per character in an answer 4 times as long: {shape}", ratio, "x", 1.5)


def measure(rig):
    yield Figure("`gsv --help`", median_ms(partial(rig.gsv, "--help")), limit=100)
    yield Figure("The first turn with a new model", once_ms(partial(rig.client.chat, "hi")))
    yield from _tokens(rig)
    yield from _calls(rig)
    yield from _schedules(rig)
    with rig.device() as workspace:
        (workspace / "small.txt").write_text(step_file(0))
        read = fs.Read("small.txt", target=DEVICE)
        yield Figure("Read of 2 KB on a device, from the client", median_ms(partial(rig.call, read)), limit=3)
    yield from _terminal()
    yield from web.completions(rig)
