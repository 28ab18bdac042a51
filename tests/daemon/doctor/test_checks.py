import shutil
import sqlite3
from collections import namedtuple
from contextlib import closing

import psycopg
import pytest
from support.devices import is_online, thread_device
from support.model import refuse
from support.waiting import eventually

from gsv.base.home import Home, Settings
from gsv.daemon.doctor import host
from gsv.protocol import config, oversight
from gsv.protocol.doctor import Examine


def asked(person, name):
    return [check for check in person.call(Examine(host=False)).checks if check.name == name]


def of_host(directory, name, url=None):
    return next(check for check in host.examine(directory, url) if check.name == name)


def test_the_model_is_tried_within_the_budget(me, model):
    me.set("config/ai/api_key", "zebra-key")
    assert asked(me, "model")[0].status == "ok" and me.call(oversight.GetUsage()).models[0].calls == 1
    model.script(refuse(401, "Wrong key. You sent zebra-key. Sorry."))
    (refused,) = asked(me, "model")
    assert refused.status == "problem" and "Sorry" in refused.finding and "ai/api_key" in refused.finding
    assert "gsv config set" in refused.remedy
    assert "zebra" not in repr(refused)
    me.set("config/ai/budget/daily_tokens", 1)
    assert "budget" in asked(me, "model")[0].finding and len(model.requests) == 2


def test_the_model_is_the_one_that_chat_uses(me, root, model):
    me.set("users/1001/ai/model", "the-agents-own")
    me.set("config/ai/context_window_tokens", 9000)
    assert all("the-agents-own" in asked(person, "model")[0].finding for person in (me, root))


def test_the_embedded_model_is_looked_for_and_never_fetched(kernel, me, tmp_path):
    for key in ("endpoint", "model"):
        me.call(config.UnsetConfig(f"config/ai/{key}"))
    assert asked(me, "model")[0].status == "warning" and not kernel.home.models.exists()
    me.set("config/ai/model", path := tmp_path / "own.gguf")
    assert "Cannot read" in asked(me, "model")[0].finding
    path.write_text("<html>")
    assert "not a GGUF" in asked(me, "model")[0].finding
    path.write_text("GGUF")
    assert asked(me, "model")[0].status == "ok"


def test_devices_are_checked_and_a_stranger_learns_nothing(kernel, me, other, tmp_path):
    (tmp_path / "work").mkdir()
    with thread_device(me, "zebra", tmp_path / "work", unconfined=True):
        assert [check.status for check in asked(me, "devices")] == ["ok"]
    eventually(lambda: not is_online(me, "zebra"))
    assert "gsv device start --id zebra" in asked(me, "devices")[0].remedy
    assert "--unconfined" in asked(me, "confinement")[0].remedy
    told = other.call(Examine()).checks
    assert [check.name for check in told] == ["model", "shell", "devices"] and "zebra" not in repr(told)


@pytest.mark.parametrize(("free_mib", "status"), [(5000, "ok"), (500, "warning"), (100, "problem")])
def test_the_disk_is_a_problem_where_the_store_stops_growing(tmp_path, monkeypatch, free_mib, status):
    usage = namedtuple("usage", "total free")(2**36, free_mib * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert of_host(tmp_path / "not" / "made", "disk").status == status


@pytest.mark.parametrize(
    ("listen", "tls", "status"),
    [("localhost:1", None, "ok"), ("[::1]:1", None, "ok"), ("0.0.0.0:1", "on", "ok"), ("0.0.0.0:1", None, "problem")],
)
def test_a_listener_beyond_loopback_needs_tls(tmp_path, monkeypatch, listen, tls, status):
    monkeypatch.delenv("GSV_LISTEN", raising=False)
    Home(tmp_path).write_settings(Settings(listen=listen, tls=tls))
    assert of_host(tmp_path, "network").status == status


def test_a_damaged_search_index_is_only_a_warning(tmp_path, home_template):
    home = Home(shutil.copytree(home_template, tmp_path / "gsv"))
    with closing(sqlite3.connect(home.database)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'message_words_docsize'").fetchone()
    with home.database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert of_host(home.directory, "database").status == "warning"


def test_postgres_is_checked_without_showing_its_password(
    tmp_path, postgres_server, postgres_template, new_postgres_url
):
    assert "first start" in of_host(tmp_path, "database", new_postgres_url()).finding
    url = new_postgres_url(like=postgres_template)
    found = [of_host(tmp_path, "database", each) for each in (url, f"{url}-missing", url.replace("gsv:", "gsv:x"))]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("UPDATE gsv_format SET version = 999")
    found.append(of_host(tmp_path, "database", url))
    assert [check.status for check in found] == ["warning", "problem", "problem", "problem"]
    for check, words in zip(found, ("fsync", "does not exist", "authentication", "upgrade gsv"), strict=True):
        assert words in repr(check) and postgres_server.password not in repr(check)
