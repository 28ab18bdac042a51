"""Points each product at the Anthropic mock, with its caching on and its optional background calls off."""

import json
from contextlib import contextmanager

from bench.peers.box import MOCK
from bench.peers.drivers.gsv import gsv as run_gsv

MODEL = "claude-sonnet-4-6"
HAS_HOUR_CACHE = ("hermes", "openclaw")  # as a documented setting


@contextmanager
def _config(box, name):
    config = json.loads((box.home / name).read_text())
    yield config
    box.write(name, json.dumps(config))


def gsv(box):
    for key, value in {"endpoint": f"{MOCK}/v1/messages", "model": MODEL, "api_key": "mock"}.items():
        run_gsv(box, "config", "set", f"config/ai/{key}", value)
    run_gsv(box, "fs", "put", str(box.work / "week"), f"{box.data}/week")
    return f"{box.data}/week"


def nanobot_idle(box):
    """As by default, it summarises a chat that has been idle for 15 minutes."""
    return nanobot(box, idle_minutes=15)


def nanobot(box, idle_minutes=0):
    with _config(box, ".nanobot/config.json") as config:
        config["providers"] = {"anthropic": {"apiBase": MOCK, "apiKey": "mock"}}
        config["agents"]["defaults"] |= {"model": MODEL, "provider": "anthropic", "dream": {"enabled": False}}
        config["agents"]["defaults"] |= {"idleCompactAfterMinutes": idle_minutes, "idleCompactCheckIntervalSeconds": 0}
        config["gateway"] = {"heartbeat": {"enabled": False}}
    return box.work / "week"


def hermes(box):
    with _config(box, ".hermes/config.yaml") as config:
        config["model"] |= {"default": MODEL, "base_url": f"{MOCK}/anthropic", "api_mode": "anthropic_messages"}
        config["memory"], config["skills"] = {"nudge_interval": 0}, {"creation_nudge_interval": 0}
        config["auxiliary"] = {"title_generation": {"enabled": False}}
    return box.work / "week"


def openclaw(box):
    with _config(box, ".openclaw/openclaw.json") as config:
        provider = config["models"]["providers"]["bench"]
        provider |= {"baseUrl": MOCK, "api": "anthropic-messages"}
        provider["models"][0] |= {"id": MODEL, "name": MODEL}
        config["agents"]["defaults"] |= {
            "model": {"primary": f"bench/{MODEL}"},
            "params": {"cacheRetention": "short"},
            "contextPruning": {"mode": "cache-ttl", "ttl": "5m"},
            "heartbeat": {"every": "0m"},
            "skipBootstrap": True,
        }
        config["plugins"] = {"entries": {"memory-core": {"config": {"dreaming": {"enabled": False}}}}}
    return box.work / "week"
