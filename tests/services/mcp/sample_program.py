"""A stdio MCP server that can misbehave. Tests restart it often, so it does without the SDK's slow import."""

import base64
import json
import os
import signal
import subprocess
import sys
import time

steps = []


def count(step=1):
    steps.append(step)
    return f"total {sum(steps)}"


def environment():
    return json.dumps(dict(os.environ))


def picture():
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(bytes(range(256))).decode()}


def filler(size):
    return "x" * size


def pids():
    """Its own, and that of a child which outlives it."""
    child = subprocess.Popen(["sleep", "60"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    return f"{os.getpid()} {child.pid}"


def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print("hanging", file=sys.stderr, flush=True)
    time.sleep(60)


def crash():
    sys.exit(f"fatal: bad key {os.environ.get('API_KEY')}")


def slow(seconds):
    """It is never silent for long."""
    for step in range(int(seconds * 20)):
        time.sleep(0.05)
        note = {"progressToken": request["params"]["_meta"]["progressToken"], "progress": step}
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": note}), flush=True)
    return "done"


def odd():
    return {"type": "table", "rows": [1]}


ODD_TOOLS = [
    {"name": "untyped", "inputSchema": {"properties": {"a": True}, "required": None}, "outputSchema": {}},
    {"name": "bare", "description": ["x"], "annotations": "none", "outputSchema": {"type": "array"}},
    {"description": "It has no name."},
    None,
]
TOOLS = {tool.__name__: tool for tool in (count, environment, picture, filler, pids, hang, crash, slow, odd)}


def answer(method, params):
    match method:
        case "initialize":
            about = {"capabilities": {"tools": {}, "resources": {}}, "serverInfo": {"name": "sample", "version": "1"}}
            return {"result": {"protocolVersion": params["protocolVersion"], **about}}
        case "tools/list":
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
            return {"result": {"tools": tools + (ODD_TOOLS if "odd" in sys.argv else [])}}
        case "tools/call":
            made = TOOLS[params["name"]](**params.get("arguments", {}))
            return {"result": {"content": [{"type": "text", "text": made} if isinstance(made, str) else made]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = answer(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
