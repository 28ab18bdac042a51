"""`agent acp`, against the SDK's client and against acpx."""

import asyncio
import base64
import difflib
import json
import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import pytest
from acp import schema
from cli.agent.conftest import AGENT
from cli.test_chat import PNG
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model import Pause, call, refuse, wait_for_a_child

from gsv.cli.agent.editor import diffs
from gsv.protocol import apps

FIX = {"path": "calc.py", "oldString": "a - b", "newString": "a + b"}
ACPX = Path(__file__).parents[3] / ".tools/acpx/bin"


class Editor:
    """It answers each question with the next kind of option in `answers`."""

    def __init__(self):
        self.updates, self.questions, self.answers = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        kind = self.answers.pop(0)
        if kind is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        chosen = next(each.option_id for each in options if each.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    async def say(self, session_id, text, *more):
        self.updates.clear()
        blocks = [schema.TextContentBlock(type="text", text=text), *more]
        return (await self.agent.prompt(session_id=session_id, prompt=blocks)).stop_reason


@asynccontextmanager
async def started(env):
    editor = Editor()
    async with acp.spawn_agent_process(editor, AGENT, "acp", env=env) as (editor.agent, _):
        assert (await editor.agent.initialize(protocol_version=1)).agent_capabilities.load_session
        yield editor


def changes(content):
    return [(each.path, each.old_text, each.new_text) for each in content if each.type == "diff"]


async def test_an_editor_sees_a_fix_approves_it_undoes_it_and_comes_back(env, model, folder, me):
    calc, before = str(folder / "calc.py"), (folder / "calc.py").read_text()
    fixed = [(calc, before, before.replace("a - b", "a + b"))]
    answer = "It subtracted, and so I have made it add."
    model.script(call("Read", path="calc.py"), call("Edit", **FIX), answer)
    async with started(env) as editor:
        session = await editor.agent.new_session(cwd=str(folder), mcp_servers=[])
        pid, editor.answers = session.session_id, ["allow_once"]
        selection = schema.TextResourceContents(uri=f"file://{calc}#L2", text="return a - b")
        picture = schema.ImageContentBlock(type="image", mime_type="image/png", data=base64.b64encode(PNG).decode())
        mention = schema.EmbeddedResourceContentBlock(type="resource", resource=selection)
        assert await editor.say(pid, "Fix ", mention, picture) == "end_turn"
        assert model.requests[0].last.startswith(f"Fix @{calc}#L2") and b"data:image/png" in model.requests[0].raw
        assert editor.text().endswith(answer) and editor.text().count("subtracted") == 1
        assert [(each.kind, each.locations[0].path) for each in editor.of("tool_call")] == [
            ("read", calc),
            ("edit", calc),
        ]
        [(asked, options)] = editor.questions
        assert changes(asked.content) == changes(editor.of("tool_call_update")[1].content) == fixed
        assert [each.kind for each in options] == ["allow_once", "allow_always", "reject_once"]
        await editor.say(pid, "/undo")
        assert (editor.text(), (folder / "calc.py").read_text()) == ("Undone: calc.py", before)

        assert session.modes.current_mode_id == "confirm"
        await editor.agent.set_session_mode(session_id=pid, mode_id="edit")
        model.script(call("Read", path="calc.py"), call("Write", path="calc.py", content="pass\n"))
        await editor.say(pid, "Empty it")
        assert changes(editor.of("tool_call_update")[1].content) == [(calc, before, "pass\n")]

        await editor.agent.close_session(session_id=pid)
        [listed] = (await editor.agent.list_sessions(cwd=str(folder))).sessions
        editor.updates.clear()
        loaded = await editor.agent.load_session(cwd=str(folder), session_id=listed.session_id, mcp_servers=[])
        assert loaded.modes.current_mode_id == "confirm" and answer in editor.text()
        assert "Empty it" in editor.text("user_message_chunk") and len(editor.of("tool_call_update")) == 4
        await editor.say(pid, "Again")
        assert model.requests[-1].said[-2:] == ["Empty it", "Again"]
    assert [each.is_open for each in me.call(apps.List()).conversations] == [False]


async def test_cancelling_denying_failing_and_a_childs_question(env, model, folder, me, kernel):
    (folder / ".env").write_text("zebra")
    async with started(env) as editor:
        with pytest.raises(acp.RequestError, match="absolute path of a folder"):
            await editor.agent.new_session(cwd="project", mcp_servers=[])
        with pytest.raises(acp.RequestError, match="not found"):
            await editor.agent.load_session(cwd=str(folder), session_id="proc:none", mcp_servers=[])
        pid = (await editor.agent.new_session(cwd=str(folder), mcp_servers=[])).session_id
        model.script(pause := Pause())
        turn = asyncio.create_task(editor.say(pid, "Think"))
        await asyncio.to_thread(pause.reached)
        await editor.agent.cancel(session_id=pid)
        assert await turn == "cancelled"

        model.script(call("Read", path=".env"), call("Delete", path="calc.py"))
        editor.answers = ["reject_once", None]
        assert await editor.say(pid, "Look") == "cancelled"
        assert editor.questions[0][0].kind == "other" and b"zebra" not in model.requests[-1].raw
        assert [each.status for each in editor.of("tool_call_update")] == ["failed", "failed"]
        assert (folder / "calc.py").exists()

        model.script(refuse(401, "bad key"))
        with pytest.raises(acp.RequestError, match="agent config"):
            await editor.say(pid, "Hello")

        model.script(pause := Pause(), "Back again.")
        turn = asyncio.create_task(editor.say(pid, "Outlast a restart"))
        await asyncio.to_thread(pause.reached)
        await asyncio.to_thread(kernel.restart)
        assert await turn == "end_turn" and editor.text().count("Back again.") == 1

        me.reconnect()
        me.put("/home/agent/old.md", "x")
        wait_for_a_child(model)
        pid = (await editor.agent.new_session(cwd=str(folder), mcp_servers=[])).session_id
        editor.answers = ["allow_once"] * 3
        await editor.say(pid, "Tidy up")
        assert editor.questions[-1][0].title.startswith("Helper") and me.cat("/home/agent/old.md") is None


def test_acpx_fixes_a_file(env, model, folder):
    if not (ACPX / "acpx").exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("acpx is missing. .ci/run installs it.")
    model.script(call("Edit", **FIX), "It adds now.")
    command = [ACPX / "acpx", "--agent", f"{AGENT} acp", "--approve-all", "--format", "json", "exec", "Fix add"]
    env = env | {"PATH": f"{ACPX}:{env['PATH']}"}
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=90, input="")
    assert done.returncode == 0, done.stderr
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each.get("method") for each in messages].count("session/request_permission") == 1
    assert messages[-1]["result"]["stopReason"] == "end_turn" and "a + b" in (folder / "calc.py").read_text()


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- x\n", "++ y\n", "@@ -1 +1 @@\n"]), max_size=8)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(LINES, LINES)
def test_a_diff_gives_back_both_texts_and_the_words_around_it(old, new):
    diff = "".join(difflib.unified_diff(old, new, "box:/f", "box:/f", n=10))
    expected = [("/f", "".join(old) or None, "".join(new))] if diff else []
    assert diffs.split(f"before\n{diff}after", "box") == (expected, "before\nafter")
    assert diffs.split(diff, "another") == ([], diff.strip("\n"))
