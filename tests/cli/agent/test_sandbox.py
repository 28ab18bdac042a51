"""In `agent`, a command runs first, and is judged by what it changed."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from support.devices import POLICY
from support.model import call
from support.waiting import eventually

from gsv.base.sandbox import bubblewrap
from gsv.protocol import oversight

WHO = "-c user.name=a -c user.email=a@example.com"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path / "os-home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CACHE_HOME", "npm_config_cache", "NPM_CONFIG_CACHE", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    return home


def sh(folder, script):
    return subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True, text=True).stdout


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def commit(folder):
    sh(folder, f"git init -q -b main; git add -A; git {WHO} commit -qm first")


class Chat:
    def __init__(self, me, model, pid):
        self.me, self.model, self.pid = me, model, pid

    def start(self, tool, **arguments):
        self.model.script(call(tool, **arguments))
        return self.me.run(pid=self.pid)

    def runs(self, script, **options):
        """Returns what the model is told of a command that asks nothing."""
        state = self.start("Shell", input=script, **{"yieldMs": 30_000} | options)
        assert not state.pending_hil, (state.pending_hil.why, state.pending_hil.preview)
        return self.told

    def asks(self, script, **options):
        self.waiting = self.start("Shell", input=script, **{"yieldMs": 30_000} | options)
        assert self.waiting.pending_hil, self.told
        return self.waiting.pending_hil

    def answer(self, *decision, **options):
        assert not self.me.answer(self.waiting, *decision, **options).pending_hil
        return self.told

    def refuse(self, script):
        question = self.asks(script)
        self.answer("deny")
        return question

    def undo(self):
        self.me.call(oversight.Undo(pid=self.pid))

    @property
    def told(self):
        return self.me.history(self.pid, "toolResult")[-1].content


@pytest.fixture
def chat(me, model, open_app):
    return lambda preset: Chat(me, model, open_app(preset, unconfined=False))


PROJECTS = {
    "python": (
        {"test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(2, 2) == 4\n"},
        f"{sys.executable} -m pytest -q --disable-plugin-autoload",
        "sed -i 's/a - b/(a + b)/' calc.py",
    ),
    "node": (
        {
            "package.json": json.dumps({"scripts": {"test": "mkdir -p dist && cp calc.js dist && node test.js"}}),
            "calc.js": "exports.add = (a, b) => a - b\n",
            "test.js": "require('assert').equal(require('./dist/calc').add(2, 2), 4)\n",
            ".gitignore": "dist/\n",
        },
        "npm test",
        "sed -i 's/a - b/(a + b)/' calc.js",
    ),
}


@pytest.mark.parametrize("preset", ["confirm", "edit"])
@pytest.mark.parametrize("language", PROJECTS)
def test_exploring_testing_fixing_and_testing_again_asks_once_or_never(chat, folder, language, preset):
    files, test, fix = PROJECTS[language]
    for name, text in files.items():
        (folder / name).write_text(text)
    commit(folder)
    os.utime(folder / "calc.py", (0, 0))  # so that git has an index to refresh
    chat, before = chat(preset), sh(folder, "find . -type f | sort | xargs md5sum")
    assert "a - b" in chat.runs("git status && git diff && git log --oneline && grep -rn 'a - b' .")
    assert "Exit status 1" in chat.runs(test)
    if preset == "confirm":
        question = chat.asks(fix)
        assert re.search(r"^-.*a - b\n\+.*\(a \+ b\)", question.local_preview, re.MULTILINE)
        assert sh(folder, "find . -type f | sort | xargs md5sum") == before
        chat.answer()
    else:
        chat.runs(fix)
    assert "Exit status" not in chat.runs(test)
    assert "+ b" in sh(folder, "git diff")


def test_approving_applies_what_was_shown_and_a_denial_or_a_conflict_applies_nothing(me, chat, folder):
    chat = chat("confirm")
    shown = re.search(r"^\+(\d+)", chat.asks("date +%N | tee stamp").preview, re.MULTILINE)[1]
    assert chat.answer() == shown == (folder / "stamp").read_text().strip()
    assert {each.outcome for each in me.call(oversight.GetAudit(pid=chat.pid)).entries} == {"asked", "ok"}

    chat.asks("echo said; rm calc.py")
    assert "said" in chat.answer("deny")
    assert "a - b" in chat.runs("cat calc.py")

    chat.asks("echo new > added; echo mine >> calc.py")
    (folder / "calc.py").write_text("theirs")
    assert "calc.py changed" in chat.answer()
    assert ((folder / "calc.py").read_text(), (folder / "added").exists()) == ("theirs", False)

    sh(folder, "mkdir old; touch old/a")
    chat.asks("rm -r old")
    (folder / "old/b").touch()
    assert "Conflict" in chat.answer()
    assert names_in(folder / "old") == ["a", "b"]


def test_a_long_command_is_judged_by_the_poll_that_finds_it_ended(chat, folder):
    chat = chat("confirm")

    def begin(script):
        started = chat.runs(f"until [ -e /tmp/go ]; do sleep 0.01; done; rm /tmp/go; {script}", yieldMs=1)
        return re.search(r"session-\w+", started)[0]

    session = begin("echo late > made")
    chat.runs("touch /tmp/go")
    assert "+late" in chat.asks("", sessionId=session).preview
    chat.answer()
    assert (folder / "made").read_text() == "late\n"

    session = begin("echo mine > calc.py")
    (folder / "calc.py").write_text("theirs")
    chat.runs("touch /tmp/go")
    assert "changed while the command ran" in chat.runs("", sessionId=session)
    assert "none of its changes" in chat.runs("rm calc.py; sleep 60", timeout=200)
    assert (folder / "calc.py").read_text() == "theirs"


def test_a_slow_command_needs_no_poll(chat, monkeypatch):
    monkeypatch.setattr("gsv.device.shell.session._FIRST_WAIT_S", 0)
    chat = chat("confirm")
    chat.start("Shell", input="sleep 0.1; echo passed")
    assert chat.told == "passed"


def test_every_kind_of_change_is_made_as_on_the_host_and_undone(chat, folder, tmp_path):
    sh(folder, "mkdir -p d/e gone swap; echo 1 > d/e/f; echo 2 > gone/g; echo 3 > swap/s; echo 4 > plain; ln -s d link")
    listing = r"find . -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs md5sum"
    script = (
        "chmod +x calc.py; chmod 700 d; mv d/e moved; rm -r gone swap; echo file > swap; mkdir gone; echo 5 > gone/h;"
        " rm plain; mkdir plain; ln -s ../calc.py plain/l; ln -sfn moved link; mkdir -p empty/too; ln moved/f hard"
    )
    before, expected = sh(folder, listing), sh(tmp_path, f"cp -a {folder} copy; cd copy; {script}; {listing}")
    chat = chat("confirm")
    preview = chat.asks(script).local_preview
    assert "change the mode of calc.py from 644 to 755" in preview
    assert "link link to moved" in preview
    chat.answer()
    assert sh(folder, listing) == expected
    chat.undo()
    assert sh(folder, listing) == before


def test_a_commit_asks_and_under_edit_only_what_steers_git_or_is_secret_or_outside_does(me, chat, folder):
    commit(folder)
    chat, log = chat("confirm"), "git log --format=%s; git fsck --no-dangling"
    question = chat.asks(f"git {WHO} commit -q --allow-empty -m second")
    assert "change git's index or history" in question.question
    chat.answer()
    assert sh(folder, log) == "second\nfirst\n"
    chat.undo()
    assert sh(folder, log) == "first\n"

    me.set("users/1000/ai/agent/tools", "edit")
    chat.runs(f"echo '*.log' > .gitignore; git add -A; git {WHO} commit -qm third")
    chat.runs(f"git branch objects/x; git gc -q; git {WHO} commit -q --allow-empty -m fourth; git branch -f objects/x")
    assert sh(folder, f"git status --short; git switch -q objects/x; {log}") == "fourth\nthird\nfirst\n"
    for script in ("echo x > .git/hooks/pre-commit", "git config core.pager x", "echo A=1 > .env", "touch ../beside"):
        chat.refuse(script)
    sh(folder, "git config core.hooksPath tools/hooks; git config include.path ../team.conf; mkdir -p tools/hooks")
    sh(folder, "ln -s ../check.sh tools/hooks/pre-push")
    for name in ("tools/hooks/pre-commit", "tools/check.sh", "team.conf", "lefthook.yml"):
        assert "git's hooks and settings" in chat.refuse(f"echo > {name}").why
    chat.runs("echo > tools/other.sh")
    assert not chat.start("Write", path="src/new.py", content="x").pending_hil
    assert chat.start("script_run", language="python", source="print(1)").pending_hil


def test_what_git_ignores_stays_in_the_sandbox_until_the_real_one_changes(me, chat, folder):
    (folder / ".gitignore").write_text("build/\n*.log\n")
    commit(folder)
    chat = chat("confirm")
    assert "stays in the sandbox" in chat.runs("mkdir build logs; echo 1 > build/a; echo 2 > logs/a.log")
    assert chat.runs("cat build/a logs/a.log") == "1\n2"
    assert names_in(folder) == [".git", ".gitignore", "calc.py"]
    sh(folder, "mkdir logs; echo real > logs/a.log")
    assert chat.runs("cat logs/a.log") == "real"

    packages = ".venv/lib/python3/site-packages"
    sh(folder, f"mkdir -p {packages}; touch .venv/pyvenv.cfg")
    assert chat.runs(f"mkdir {packages}/__pycache__") == "[No output]"
    chat.runs(f"echo old > {packages}/a.py")
    sh(folder, f"echo new > {packages}/a.py")
    assert chat.runs(f"cat {packages}/a.py") == "new"

    chat.runs(f"echo 'import os' > {packages}/unasked.pth")
    assert ".venv" not in chat.asks(f"touch made; rm {packages}/a.py").question
    assert "What it did to .venv" in chat.answer()
    assert ((folder / "made").exists(), names_in(folder / packages)) == (True, ["a.py"])

    chat.asks("mv calc.py build")
    chat.answer()
    assert names_in(folder / "build") == ["a", "calc.py"]
    me.set("users/1000/ai/agent/tools", "edit")
    chat.runs("rm -r build; mkdir -p node_modules/x; echo 3 > node_modules/x/y")
    assert ((folder / "build").exists(), (folder / "node_modules/x/y").read_text()) == (False, "3\n")
    chat.undo()
    assert (folder / "build/calc.py").exists()


def test_secrets_and_other_files_are_out_of_view_and_caches_are_copies(chat, folder, home, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "zebra-variable")
    (folder / "secrets.yaml").write_text("password: zebra-tracked-1\n")
    commit(folder)
    sh(home, "mkdir .ssh .cache; echo zebra > .ssh/id_rsa; echo zebra > diary; echo cached > .cache/old")
    chat = chat("confirm")
    chat.runs("true")
    sh(folder, "mkdir conf; echo KEY=zebra > conf/.env; echo 'password: zebra-123' > conf/db.yml")
    seen = chat.runs("grep -rs zebr[a] . ~ ..; env; git show HEAD:secrets.yaml; git status --short")
    assert "password: [secret]" in seen
    assert "zebra" not in seen
    assert "diary, which the sandbox does not have" in chat.refuse("cat ~/diary").why
    for script in ("echo B=2 >> conf/.env", "mv conf moved"):
        assert "may hold a secret" in chat.refuse(script).why
    chat.asks("cat conf/.env")
    assert chat.answer() == "KEY=zebra"

    assert "does not have what is above" in chat.runs("ls ..")
    assert "only Shell can read /tmp/name" in chat.runs("cp ~/.cache/old ~/.cache/new; mktemp > /tmp/name")
    assert chat.runs("cat ~/.cache/new; ls $(cat /tmp/name) | wc -l; cat; read x; python3 -").startswith("cached\n1")
    assert names_in(home / ".cache") == ["old"]


def test_a_command_that_needs_more_says_what_and_its_subcommand_can_be_remembered(me, chat, folder, tmp_path):
    class Empty(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    commit(folder)
    chat = chat("confirm")
    with HTTPServer(("127.0.0.1", 0), Empty) as server, socket.socket(socket.AF_UNIX) as listener:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        question = chat.asks(f"git ls-remote {url}/one")
        assert "it needs the network" in question.why
        assert [(scope.kind, scope.value) for scope in question.remembers] == [("program", "git ls-remote")]
        assert "Exit status" not in chat.answer(remember=True)
        assert "Exit status" not in chat.runs(f"git ls-remote --heads {url}/two")
        chat.refuse(f"git fetch {url}/one")
        chat.refuse(f"git ls-remote {url}/one && rm calc.py")
        server.shutdown()

        listener.bind(str(folder / "s"))
        listener.listen()
        assert "refused" in chat.runs("""python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("s")'""")
    assert "leaves a program running" in chat.refuse("sleep 60 &").why
    assert chat.asks("make", host=True).preview.endswith("$ make")
    chat.answer("deny")

    me.set(POLICY, json.dumps({"rules": [{"match": "fs.delete", "action": "deny"}]}))
    assert "denied" in chat.runs("python3 -c 'import os; os.remove(\"calc.py\")'")
    assert (folder / "calc.py").exists()


def test_where_the_sandbox_fails_a_command_asks_first_and_says_why(chat, folder, monkeypatch):
    monkeypatch.setattr(bubblewrap, "program", lambda: "false")
    monkeypatch.setattr(bubblewrap, "obstacle", lambda: "This container forbids it.")
    chat = chat("edit")
    assert "there is no sandbox (This container forbids it)" in chat.asks("touch made").why
    chat.answer()
    assert chat.runs("ls") == "calc.py\nmade"


def test_a_terminal_undoes_a_sed_across_fifty_files(me, model, terminal, folder):
    for number in range(50):
        (folder / f"{number}.txt").write_text("old\n")
    model.script(call("Shell", input="sed -i s/old/new/ *.txt"), "All renamed.")
    app = terminal()
    app.idle()
    app.press("rename it\r")
    app.shows("50 items")
    app.press("y")
    app.idle("All renamed.")
    assert sh(folder, "cat *.txt") == "new\n" * 50
    app.press("/undo\r")
    eventually(lambda: sh(folder, "cat *.txt") == "old\n" * 50)
