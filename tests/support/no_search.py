"""Keeps every test from the real DuckDuckGo: its proxy is a loopback port of ours that takes no connection."""

import socket

_held = socket.socket()
_held.bind(("127.0.0.1", 0))
NO_SEARCH = {"DDGS_PROXY": f"http://127.0.0.1:{_held.getsockname()[1]}"}
