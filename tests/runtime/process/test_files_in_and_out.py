import pytest
from support.model import call, shell
from support.waiting import eventually

from gsv.protocol import fs, notices, proc, sched
from gsv.protocol.errors import SyscallError

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)
SCREENSHOT = "Screenshot 2026-03-01 at 9.41.07\u202fAM.png"


def attach(me, *files):
    me.run("look", media=[proc.Attachment("", data, name) for name, data in files])
    return me.history(role="user")[-1].files


def content(me, file):
    return me.call(fs.Get([file.path])).files[0].data


def notices_with_files(me):
    return [notice for notice in me.call(notices.List()).notices if notice.files]


def test_any_file_is_saved_under_its_name_and_the_agent_can_read_it(me, model):
    model.script(lambda request: call("Read", path=request.said[-1].rpartition("file: ")[2].strip()))
    sent = [(SCREENSHOT, PNG), ("big.bin", bytes(range(251)) * 20_000), ("a.txt", b"moss"), ("a.txt", b"ferns")]
    files = attach(me, *sent)
    assert [file.name for file in files] == [SCREENSHOT, "big.bin", "a.txt", "a (2).txt"]
    assert [content(me, file) for file in files] == [data for _, data in sent]
    assert [file.is_picture for file in files] == [True, False, False, False]
    assert "ferns" in me.results()[0] and me.history(role="user")[0].images == 1


def test_a_file_that_is_sent_again_replaces_nothing(me):
    [first] = attach(me, ("a.txt", b"one"))
    assert attach(me, ("a.txt", b"one")) == [first]
    me.put(first.path, "edited")
    [again] = attach(me, ("a.txt", b"one"))
    assert (me.cat(first.path), me.cat(again.path)) == ("edited", "one")


def test_odd_names_become_one_line_in_the_folder(me):
    names = {"../../up.md": "up.md", "C:\\a\\b.doc": "b.doc", "..": "attachment", "a\nb\0.txt": "a_b_.txt"}
    names["語" * 250 + ".pdf"] = "語" * 78 + ".pdf"
    files = attach(me, *((name, b"x") for name in names))
    assert [file.name for file in files] == list(names.values())
    assert len({file.path.rpartition("/")[0] for file in files}) == 1


def test_a_message_over_the_quota_leaves_nothing(me, model):
    me.set("users/1000/storage/quota", "2M")
    with pytest.raises(SyscallError, match="quota"):
        attach(me, ("small.txt", b"x"), ("large.bin", bytes(range(251)) * 20_000))
    assert "attachments" not in me.sh("ls") and not model.requests


@pytest.mark.parametrize("engine", ["real_shell", "emulated_shell"])
def test_give_hands_over_what_the_script_has_just_written(me, model, engine, request):
    request.getfixturevalue(engine)
    model.script(shell("cd /tmp; echo one > 'a b.txt'; give 'a b.txt'; echo two > 'a b.txt'"), "Here.")
    me.chat("go")
    assert "Gave a b.txt" in me.results()[0]
    [file] = me.history()[-1].files
    assert (file.name, content(me, file)) == ("a b.txt", b"one\n")
    assert not notices_with_files(me)


def test_give_refuses_what_the_agent_cannot_read_or_is_no_file(me, model):
    me.call(fs.Put([fs.Upload("secret", data=b"x", private=True)]))
    model.script(shell("for f in /home/user/secret none /tmp /etc/passwd; do give $f; echo status $?; done"), "No.")
    me.chat("go")
    assert me.results()[0].count("status 1") == 4 and not me.history()[-1].files


def test_a_childs_files_come_with_its_parents_answer(me, model):
    def reply(request):
        if len(request.said) == 1 and "make it" in request.last and "Process Mail" in request.last:
            return shell("echo made > made.txt; give made.txt")
        return "done"

    model.otherwise = reply
    model.script(shell("proc spawn --prompt 'make it'"))
    me.chat("go")
    [file] = eventually(lambda: me.history()[-1].files)
    assert content(me, file) == b"made\n"


@pytest.mark.parametrize("ending", ["> /dev/null", "; false"])
def test_a_schedules_files_reach_the_inbox_once_even_if_it_is_silent_or_fails(me, ending):
    script = f"echo 1,2 > /tmp/r.csv; give /tmp/r.csv {ending}"
    me.call(sched.Run(me.call(sched.Add("report", sched.Every(10**10), sched.CommandTarget(script))).id, "force"))
    [notice] = eventually(lambda: notices_with_files(me))
    assert "report" in notice.title and content(me, notice.files[0]) == b"1,2\n"
    assert f"gsv fs get {notice.files[0].path} ." in me.sh("inbox read")


def test_outside_a_run_give_makes_a_notice(me):
    me.sh("echo x > x.txt; give x.txt")
    assert [notice.files[0].name for notice in notices_with_files(me)] == ["x.txt"]
