"""What people and models type is understood, or refused with a cause. Nothing else is raised."""

import json
import posixpath
import re
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import gsv.daemon.assembly  # noqa: F401 - declares the syscalls that policies and manifests name
from gsv.device.shell import syntax
from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.policy import Policy, parse_rules
from gsv.protocol.durations import parse_duration_ms
from gsv.protocol.errors import Invalid
from gsv.protocol.sched import At, Cron
from gsv.services.knowledge.markdown import Head
from gsv.services.packages import manifest
from gsv.services.schedules import occurrences

BERLIN, NOW = ZoneInfo("Europe/Berlin"), 1_798_761_600_000


def made_of(words, *more, most=8):
    """Texts of the `|`-separated words, with now and then any character."""
    known = st.sampled_from([*words.split("|"), *more])
    return st.lists(st.one_of(known, known, known, st.characters(codec="utf-8")), max_size=most).map("".join)


@given(made_of("1|0|15|.|,|-| |s|ms|m|h|d|w|min|S|e3|٣|²|9999999"))
def test_a_duration_means_the_sum_of_its_parts(typed):
    try:
        milliseconds = parse_duration_ms(typed)
    except ValueError as error:
        assert "is not a duration" in str(error)
        return
    parts = re.findall(r"[0-9.]+\s*[a-z]*", typed.lower())
    assert "".join("".join(parts).split()) == "".join(typed.lower().split())
    assert milliseconds == pytest.approx(sum(map(parse_duration_ms, parts)), abs=len(parts))


TIME_WORDS = (
    "0|1|9|12|24|29|30|99|0001|2028|9999|:|:00|-|+|/|.|,| | |t|z|am|pm|feb|dec|mon|noon|today|tomorrow|utc|at|٣|nan"
)


@given(made_of(TIME_WORDS, most=12))
@example("9999-12-31 23:30-09:00")
@example("0001-01-01 00:00")
@example("9:00+99:00")
@example("9:" + "3" * 40)
@example("9999999999999")
def test_a_time_is_in_the_future_or_refused(typed):
    try:
        first = occurrences.first_after(occurrences.fixed(At(when=typed), BERLIN, NOW), BERLIN, NOW)
    except Invalid as error:
        assert error.message.endswith(".")
        return
    assert first > NOW and datetime.fromisoformat(occurrences.shown(first, BERLIN))


@given(st.lists(st.just("*") | made_of("*|0|1|5|7|31|/|-|,|#|L|W|mon|sun|feb|²", most=4), min_size=5, max_size=5))
def test_a_cron_expression_fires_or_is_refused(fields):
    try:
        fixed = occurrences.fixed(Cron(" ".join(fields)), BERLIN, NOW)
        first = occurrences.first_after(fixed, BERLIN, NOW)
    except Invalid as error:
        assert error.message.endswith(".")
        return
    assert NOW < first < occurrences.next_after(fixed, first)


def denying(prefix):
    return json.dumps({"rules": [{"match": "fs.read", "action": "deny", "when": {"argPrefix": {"path": prefix}}}]})


@given(made_of("/|/|.|..|~|a|b"))
@example("//a")
def test_a_rule_about_a_folder_covers_its_files_however_it_is_spelt(folder):
    spelt = "/home/me" + folder[1:] if folder.split("/")[0] == "~" else posixpath.join("/home/me", folder or ".")
    path = posixpath.normpath("/" + f"{spelt}/file".lstrip("/"))
    assert (
        Policy("test", denying(f"{folder or '.'}/"), ["/home/me"]).judge(Action("fs.read", {"path": path}, ""))[0]
        == "deny"
    )


@pytest.mark.parametrize("folder", ["/caf\xe9/", "/cafe\u0301/"])
@pytest.mark.parametrize("path", ["/caf\xe9/menu", "/cafe\u0301/menu"])
def test_a_rule_holds_for_both_ways_to_write_an_accent(folder, path):
    assert Policy("test", denying(folder), ["/home/me"]).judge(Action("fs.read", {"path": path}, ""))[0] == "deny"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"rules": [{"match": "fs.delete", "action": "deny"}], "rules": []}', "twice"),
        ('{"rules": [{"match": "fs.delete", "action": "deny", "match": "fs.write"}]}', "twice"),
        (denying("~/private/*"), "literally"),
        (denying("$HOME/private/"), "literally"),
    ],
)
def test_a_policy_in_which_a_rule_would_silently_not_count_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_rules(text)


@given(st.integers(0, 200), st.integers(0, 8), made_of('{|}|[|]|"|:|,|null|1e999|\\ud800|"when"|*', most=3))
def test_a_damaged_policy_gives_a_verdict(at, length, junk):
    text = denying("/a")
    policy = Policy("test", text[: at % len(text)] + junk + text[at % len(text) + length :], ["/home/me"])
    assert policy.judge(Action("fs.read", {"path": "/a"}, ""))[0] in ("auto", "deny")


MANIFEST = """name = "a"
capabilities = ["shell.exec", "fs.*"]
folders = ["~/notes:rw"]
allow = ["web", "folder:~/notes"]
[commands.go]
run = "true"
[schedules.daily]
cron = "0 9 * * *"
command = "go"
"""


@given(
    st.integers(0, len(MANIFEST)), st.integers(0, 8), made_of('\n|"|[|]|.|..|/|:|~|=|*|\\u0000|#|L|2027-01-01', most=3)
)
def test_a_damaged_manifest_is_refused_or_asks_only_for_folders_inside_the_home(at, length, junk):
    try:
        parsed = manifest.parse((MANIFEST[:at] + junk + MANIFEST[at + length :]).encode())
    except Invalid as error:
        assert "man packages" in error.message
        return
    assert all(each.startswith("~/") and posixpath.normpath(each) == each for each in manifest.folders_of(parsed))


@pytest.mark.parametrize("line", ["{}b = 1", "[{}b]", "x = {{{}b = 1}}"])
@pytest.mark.parametrize("part", ["a.", '"=\\"" . ', "'a'."])
def test_a_manifest_with_an_endless_key_is_refused_before_it_is_parsed(line, part):
    with pytest.raises(Invalid, match="32 parts"):
        manifest.parse(line.format(part * 2000).encode())


@given(
    made_of(
        "---\n|...\n|\n|\r|name:|description: |  |>|\"|'|[|{|&a |*a|!!|%|# |\\|\\ud800|\\U00110000|\\0|word",
        "|",
        most=10,
    )
)
def test_front_matter_gives_one_line_of_storable_text(text):
    head = Head(f"---\nname: {text}\n---\n{text}")
    for found in (head.field("name"), head.field("description"), head.heading(), head.opening()):
        assert found.encode().decode().splitlines() in ([], [found]) and "\0" not in found


@given(
    st.lists(made_of("show |show |a|'|\"|;|&&|&|\n| |\t|#|=|2>&1|>&2|>/dev/null|2|\\|{|}|!", "|", most=7), max_size=8)
)
def test_a_plain_script_runs_the_commands_that_were_parsed(tmp_path, tails):
    for script in (f"show {tail}" for tail in tails):
        commands = syntax.parse(script)
        words = [[word.value for word in command.words] for command in commands or ()]
        if (
            not commands
            or any(each[0] != "show" for each in words)
            or re.search(r"[<*?~\0]|\|\||>(?!&|/dev/null$)", script)
        ):
            continue
        show = 'exec 9>&1; show() { printf "%s\\0" show "$@" >&9; }\n'
        seen = subprocess.run(["bash", "-c", show + script], capture_output=True, check=True, cwd=tmp_path).stdout
        assert sorted(seen.decode().split("\0")[:-1]) == sorted(word for each in words for word in each)
