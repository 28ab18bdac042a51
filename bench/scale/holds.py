"""How long one request keeps others waiting, as seen from two other processes."""

import http.client
import itertools
import json
import multiprocessing
import random
import time
from base64 import b64encode
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from websockets.sync.client import connect

from bench.model import WORDS
from bench.scale import seeding, stand_ins
from bench.scale.figures import number, once_ms
from bench.scale.rig import DEVICE
from gsv.client import Client
from gsv.protocol import accounts, config, devices, fs, mcp, proc, shell, voice
from gsv.protocol.frames import MAX_FRAME_BYTES

_PAUSE_S = 0.002
_LARGE_BYTES = 50 * 10**6
_LIMIT_MS = 20


class Hold(NamedTuple):
    title: str
    took_ms: float
    loop_ms: float
    writer_ms: float

    TITLES = ("Request", "Takes, ms", "Another write waits, ms", "Longest hold, ms", f"Under {_LIMIT_MS} ms")

    def cells(self):
        times = map(number, (self.took_ms, self.writer_ms, self.loop_ms))
        return [self.title, *times, "yes" if self.loop_ms < _LIMIT_MS else "no"]


def _health_check(site):
    connection = http.client.HTTPConnection(urlsplit(site).netloc)

    def check():
        connection.request("GET", "/health")
        connection.getresponse().read()

    return check


def _small_write(home):
    return partial(Client.connect(home=home).call, fs.Write("probe.txt", "probe"))


def _probe(make, argument, pipe):
    """Answers each message with the longest wait since the one before."""
    request, longest = make(argument), 0
    while True:
        longest = max(longest, once_ms(request))
        if pipe.poll(_PAUSE_S):
            pipe.recv()
            pipe.send(longest)
            longest = 0


@contextmanager
def _probing(make, argument):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    prober = context.Process(target=_probe, args=(make, argument, theirs))
    prober.start()
    theirs.close()

    def longest_ms():
        ours.send(None)
        return ours.recv()

    try:
        yield longest_ms
    finally:
        prober.kill()
        prober.join()


def _family(rig, size):
    parent = rig.spawn()
    for _ in range(size - 1):
        rig.call(proc.Spawn(parent_pid=parent))
    return parent


def _calls(rig, requests):
    for title, request in requests.items():
        yield title, partial(rig.succeed, request)


def _files(rig):
    many = [fs.Upload(f"many/{n}", data=seeding.text(n).encode()) for n in range(1000)]
    large = _unique_text(_LARGE_BYTES) + "the end\n"
    yield from _calls(
        rig,
        {
            "1 MB Write": fs.Write("medium.txt", large[: 10**6]),
            "50 MB Write": fs.Write("large.txt", large),
            "Read of a 50 MB file": fs.Read("large.txt"),
            "Search of a 50 MB file": fs.Search("the end", "large.txt"),
            "Edit of a 50 MB file": fs.Edit("large.txt", "line 0 ", "the first line "),
            "Append to a 50 MB file": fs.Write("large.txt", "more\n", append=True),
            "Download of a 50 MB file": fs.Get(["large.txt"]),
            "Script that reads a 50 MB file": shell.Exec("md5sum large.txt"),
            "Script that stores 5 MB of input": shell.Exec("cat > piped", stdin=large[: 5 * 10**6].encode()),
            "Commit of that file with `repo`": shell.Exec("repo create ~/r; cp large.txt r; repo commit r -m a"),
            "Search that indexes it as a note": shell.Exec("cp large.txt knowledge/large.md; wiki search line"),
            "Deletion of a 50 MB file": fs.Delete("large.txt"),
            "Upload of 1,000 files": fs.Put(many),
            "Script that sums 100,000 lines": shell.Exec("seq 100000 | awk '{ sum += $1 } END { print sum }'"),
        },
    )
    yield (
        "The largest frame, from a client without pieces",
        partial(_plain_write, rig, large[: MAX_FRAME_BYTES * 9 // 10]),
    )


def _unique_text(size):
    """No two chunks are alike, and not all of it is ASCII."""
    return "".join(f"line {serial} {WORDS} \N{SNOWMAN}\n" for serial in range(size // (len(WORDS) + 17)))


def _plain_write(rig, content):
    hello = {"protocol": 1, "client": {"id": "plain", "version": "1", "platform": "bench", "role": "user"}}
    hello["auth"] = {"token": rig.home.token.read_text()}
    with connect(rig.client.target.locate(), proxy=None, compression=None) as socket:
        for call, args in (("sys.connect", hello), ("fs.write", {"path": "plain.txt", "content": content})):
            socket.send(json.dumps({"type": "req", "id": call, "call": call, "args": args}))
            if not (answer := json.loads(socket.recv()))["ok"]:
                raise RuntimeError(answer["error"])


def _device(rig):
    with rig.device() as workspace:
        (workspace / "large.txt").write_text(text := _unique_text(20 * 10**6))
        there, here = devices.Location("large.txt", DEVICE), devices.Location("copied.txt")
        yield from _calls(
            rig,
            {
                "Copy of 20 MB from a device": devices.Copy(there, here),
                "Copy of 20 MB to a device": devices.Copy(here, there),
                "Edit of a 20 MB file on a device": fs.Edit("large.txt", "line 0 ", "first ", target=DEVICE),
                "20 MB Write on a device": fs.Write("large.txt", text, target=DEVICE),
            },
        )


def _succeeds(request, *arguments, **fields):
    if (response := request(*arguments, **fields)).status != 200:
        raise RuntimeError(f"The kernel answered {response.status}: {response.data[:300]}")


def _web(rig, pid):
    visitor, home = stand_ins.signed_in(rig.client), rig.client.identity.process.home
    files = {"upload.bin": random.randbytes(_LARGE_BYTES)}
    yield "Console: upload of 50 MB", partial(_succeeds, visitor.upload, "/files/upload", files, folder=home)
    yield "Console: download of 50 MB", partial(_succeeds, visitor.get, f"/files/download?path={home}/upload.bin")
    yield "Console: chat of 40 messages, each 1 MB of Markdown", partial(_succeeds, visitor.get, f"/chat/{pid}")
    headers = {"Authorization": f"Bearer {rig.call(accounts.CreateToken()).token}", "Cookie": "", "Origin": ""}
    url = f"data:image/png;base64,{b64encode(stand_ins.image(5 * 10**6)).decode()}"
    for title, contents in {
        "2,000 messages of 1 KB": [seeding.text(serial) * 6 for serial in range(2000)],
        "40 messages of 1 MB": [_unique_text(900_000)] * 40,
        "a 5 MB image": [[{"type": "image_url", "image_url": {"url": url}}]],
    }.items():
        body = json.dumps({"model": "personal", "messages": [{"role": "user", "content": each} for each in contents]})
        yield f"HTTP API: {title}", partial(_succeeds, visitor.request, "POST", "/v1/chat/completions", body, headers)


def _turn(rig, text, *images):
    rig.client.send(text, rig.spawn(), media=[proc.Attachment("image/png", each) for each in images]).answer()


def _turns(rig):
    yield "Turn with 1,000,000 characters", partial(_turn, rig, _unique_text(10**6)[: 10**6])
    for megabytes in (5, 25):
        yield f"Turn with a {megabytes} MB image", partial(_turn, rig, "Look.", stand_ins.image(megabytes * 10**6))
    album = rig.spawn()
    for _ in range(8):
        rig.client.send("Look.", album, media=[proc.Attachment("image/png", stand_ins.image(4 * 10**6))]).answer()
    yield "Turn after eight images of 4 MB", partial(rig.client.chat, "hi", album)
    yield "Turn whose script prints 10 MB", partial(_turn, rig, "shell=<yes a line of output | head -c 10000000>")
    with stand_ins.voice_service(rig):
        audio = voice.Recording.of(stand_ins.recording(750), "audio/wav")
        speech = voice.Speak(seeding.text(0) * 60, encoding="linear16", container="wav")
        yield from _calls(rig, {"Transcription of 24 MB": voice.Transcribe(audio), "Speech of 20 MB": speech})
    rig.call(config.SetConfig("config/net/allow_private", "127.0.0.1"))
    with closing(stand_ins.Download(random.randbytes(15 * 10**6))) as site:
        yield from _calls(rig, {"`curl -o` of 15 MB": shell.Exec(f"curl -so fetched {site.url}")})
    rig.gsv("mcp", "add", "sample", "--", *stand_ins.MCP_PROGRAM)
    yield from _calls(rig, {"MCP result of 15 MB": mcp.CallTool("sample", "filler", {"size": 15 * 10**6})})


def _telegram(rig):
    with ExitStack() as stack:
        yield "Setting up a Telegram bot", partial(stack.enter_context, stand_ins.telegram(rig))


def _history(rig, talker, writer):
    yield from _calls(
        rig,
        {
            "History page of 10,000 messages": proc.History(talker, limit=10_000),
            "History page of 40 messages of 1 MB": proc.History(writer),
            "Kill of 200 processes": proc.Kill(_family(rig, 200)),
            "Erasure of 100,000 messages": proc.Kill(talker, archive=False),
        },
    )


def measure(rig):
    talker = seeding.conversation(rig, 100_000)
    markdown = "".join(f"- **item {n}** [a link](https://example.org/{n}) `code`\n" for n in range(16_000))
    writer = seeding.conversation(rig, 40, lambda serial: markdown)
    rig.client.chat("hi")
    first = {"First search of 100,000 messages, which indexes them": proc.Search("word7")}  # before the upkeep
    groups = (
        _calls(rig, first),
        _files(rig),
        _device(rig),
        _web(rig, writer),
        _turns(rig),
        _telegram(rig),
        _history(rig, talker, writer),
    )
    with _probing(_health_check, rig.site) as loop_ms, _probing(_small_write, rig.home) as writer_ms:
        for title, action in itertools.chain([("Nothing, for a second", partial(time.sleep, 1))], *groups):
            loop_ms(), writer_ms()
            took_ms = once_ms(action)
            yield Hold(title, took_ms, loop_ms(), writer_ms())
