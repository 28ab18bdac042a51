"""gsv: `gsv chat`, and protocol 1 over the kernel's WebSocket."""

import json
import subprocess
from contextlib import asynccontextmanager

READY_URL = "http://127.0.0.1:18787/health"
pids, auth = {}, {}


def gsv(box, *args):
    return subprocess.check_output(["gsv", *args], env=box.env, cwd=box.work, text=True)


def setup(box, raised):
    box.env |= {"GSV_HOME": str(box.home / "gsv"), "GSV_LISTEN": "127.0.0.1:18787"}
    settings = {
        "endpoint": f"{box.mock_url}/chat/completions",
        "model": "mock",
        "api_key": "mock",
        "context_window_tokens": "200000",
    }
    if raised:
        settings |= {"max_tools": "1000", "context_window_tokens": "2000000", "budget/daily_tokens": "off"}
        settings["working_context_tokens"] = "2000000"
    for key, value in settings.items():
        gsv(box, "config", "set", f"config/ai/{key}", value)
    accounts = json.loads(gsv(box, "account", "list", "--json"))["accounts"]
    box.data = next(a["home"] for a in accounts if a["uid"] == 1001) + "/data"
    gsv(box, "fs", "put", str(box.work / "data"), box.data)
    auth["token"] = json.loads(gsv(box, "auth", "token", "create", "--kind", "user", "--json"))["token"]


def stop(box):
    """Commands start the kernel on demand; cold starts and `daemon()` need it down."""
    subprocess.run(["gsv", "kernel", "stop"], env=box.env, capture_output=True, check=False)


def cli(session, message):
    return ["gsv", "chat", message]


cli_with_daemon = cli


def daemon():
    return ["gsv", "kernel", "run"]


@asynccontextmanager
async def connected(http, session):
    """Yields functions that make a call and receive a frame, and the runs that have finished, by id."""
    async with http.ws_connect("ws://127.0.0.1:18787/ws") as socket:
        finished = {}

        async def receive():
            frame = await socket.receive_json()
            if frame.get("signal") == "proc.run.finished":
                finished[frame["payload"]["runId"]] = frame["payload"]
            return frame

        async def call(name, **args):
            await socket.send_json({"type": "req", "id": name, "call": name, "args": args})
            while (frame := await receive()).get("id") != name:
                pass
            if not frame["ok"]:
                raise RuntimeError(frame["error"])
            return frame["data"]

        await call(
            "sys.connect",
            protocol=1,
            client={"id": session, "version": "1", "platform": "linux", "role": "user"},
            auth=auth,
        )
        yield call, receive, finished


async def turn(http, session, message):
    async with connected(http, session) as (call, receive, finished):
        if session not in pids:
            pids[session] = (await call("proc.spawn", label=session))["pid"]
        run = (await call("proc.send", pid=pids[session], message=message))["runId"]
        while run not in finished:
            await receive()
        if finished[run]["status"] != "ok":
            raise RuntimeError(finished[run])
