from datetime import datetime
from zoneinfo import ZoneInfo

from gsv.cli.main import main
from gsv.protocol import accounts, fs

ZONE = "Pacific/Kiritimati"


def shown(at_ms):
    return f"{datetime.fromtimestamp(at_ms / 1000, ZoneInfo(ZONE)):%Y-%m-%d %H:%M:%S}"


def test_the_command_line_shows_and_reads_times_in_the_persons_zone(me, kernel, capfd):
    me.set("users/1000/ai/timezone", ZONE)
    me.put("note.md", "x")
    as_me = ["--url", kernel.url, "--token", kernel.home.token.read_text().strip()]
    assert main([*as_me, "fs", "ls", "note.md"]) == 0
    assert shown(me.call(fs.List("note.md")).entry.modified_at) in capfd.readouterr().out
    assert main([*as_me, "auth", "token", "create", "--label", "x", "--expires-at", "2099-01-01 09:00"]) == 0
    [token] = (each for each in me.call(accounts.ListTokens()).tokens if each.label == "x")
    assert shown(token.expires_at) == "2099-01-01 09:00:00"


def test_commands_in_the_native_shell_do_too(me, each_shell):
    me.set("users/1000/ai/timezone", ZONE)
    me.put("note.md", "first")
    me.put("note.md", "second")
    assert shown(me.call(fs.Versions("note.md")).versions[0].at) in me.sh("fs versions note.md")
