import pytest
from support.model import Pause, call

from gsv.protocol import config, notices, oversight, proc


@pytest.fixture
def asking(gsv, me, model, terminal):
    """A chat that has stopped to ask about a deletion."""
    me.put("/home/agent/notes/old.md", "x")
    model.script(call("Delete", path="notes/old.md"), "Finished.")
    chat = terminal(gsv, "chat", "Delete it")
    chat.prompts("Allow?")
    return chat


def test_a_conversation_draws_markdown_once_and_recalls_lines(gsv, model, terminal):
    model.script(call("Read", path="."), "# Title\n\nSome **bold** \x1b]0;owned\x07 text.\n\n- [red]item\n", "Again.")
    chat = terminal(gsv, "chat")
    chat.answer(">", "Hello")
    chat.shows("[red]item")
    chat.prompts()
    assert [chat.text.count(part) for part in ("● Read .", "Title", "Some bold", "Working")] == [1, 1, 1, 0]
    assert chat.screen.title == ""
    chat.child.send("\x1b[A")
    chat.answer("> Hello", "!")
    chat.shows("Again.")
    chat.prompts()
    chat.child.sendeof()
    assert chat.status() == 0
    assert model.requests[-1].said == ["Hello", "Hello!"]


def test_ctrl_c_ends_the_run_and_keeps_the_conversation(gsv, me, model, terminal):
    model.script(pause := Pause(), "Still here.")
    chat = terminal(gsv, "chat")
    chat.answer(">", "Think")
    pause.reached()
    chat.shows("Working")
    chat.child.sendintr()
    chat.shows("Aborted.")
    assert me.settle().run.status == "aborted"
    chat.answer(">", "Hello?")
    chat.shows("Still here.")


def test_a_run_begun_elsewhere_is_shown_and_the_draft_survives(gsv, me, model, terminal):
    chat = terminal(gsv, "chat")
    chat.prompts()
    chat.child.send("half a")
    chat.prompts("> half a")
    model.script("News.")
    me.call(proc.Send("wake up"))
    chat.shows("News.")
    chat.prompts("> half a")


def test_a_conversation_counts_unread_notices_and_shows_each_new_one_once(gsv, me, model, terminal):
    me.call(notices.Notify("earlier"))
    chat = terminal(gsv, "chat")
    chat.prompts()
    assert "Your inbox has 1 unread" in chat.text
    chat.child.send("half a")
    chat.prompts("> half a")
    me.call(notices.Notify("Stretch \x1b]0;owned\x07"))
    chat.shows("[inbox] From user: Stretch")
    me.put("/home/agent/old.md", "x")
    model.script(pause := Pause(call("Delete", path="old.md")), "Finished.")
    chat.answer("> half a", " thought")
    pause.reached()
    me.call(notices.Notify("while it works"))
    chat.shows("while it works")
    pause.release()
    chat.prompts("Allow?")
    me.call(notices.Notify("while it asks"))
    chat.answer("Allow?", "y")
    chat.shows("while it asks")
    chat.prompts()
    assert (chat.text.count("[inbox]"), chat.screen.title, me.call(notices.List()).unread) == (3, "", 4)


def test_an_idle_conversation_still_gets_notices_after_the_kernel_restarts(installation, terminal):
    chat = terminal(installation, "chat")
    chat.prompts()
    installation.kill()
    installation.run("notify", "Stretch")
    chat.shows("[inbox] From user: Stretch")


@pytest.mark.parametrize(
    ("typed", "left", "grant_is_local"), [("y", None, []), ("c", None, [True]), ("a", None, [False]), ("n", "x", [])]
)
def test_an_approval_is_answered_at_the_prompt(asking, me, typed, left, grant_is_local):
    assert "/home/agent/notes/old.md" in asking.text
    assert "May your agent delete “/home/agent/notes/old.md”" in asking.text
    asking.answer("Allow?", typed)
    assert asking.status() == 0
    assert "Finished." in asking.text
    assert me.cat("/home/agent/notes/old.md") == left
    assert {bool(grant.pid) for grant in me.call(oversight.ListGrants()).grants} == set(grant_is_local)


def test_an_answer_given_elsewhere_closes_the_prompt(asking, me):
    me.answer(me.settle())
    assert asking.status() == 0
    assert "The request was approved." in asking.text


def test_a_conversation_begins_with_the_approval_that_waits(gsv, me, model, terminal):
    me.put("/home/agent/old.md", "x")
    model.script(call("Delete", path="old.md"), "Finished.")
    me.run()
    chat = terminal(gsv, "chat")
    chat.answer("Allow?", "y")
    chat.shows("Finished.")


def test_a_found_key_is_offered_once(installation, terminal):
    person = installation.person
    for key in ("endpoint", "model"):
        person.call(config.UnsetConfig(f"config/ai/{key}"))
    question = "[y/N]"

    def converse(answer):  # no message is sent, so no model is asked
        chat = terminal(installation, "chat", OPENAI_API_KEY="sk-dummy")
        if answer:
            chat.shows(question)
            chat.child.send(answer + "\r")
        chat.answer(">", "/exit")
        assert chat.status() == 0
        return chat.text

    converse("n")
    assert question not in converse(None)
    (installation.home.directory / "key-offer-declined").unlink()
    assert "sk-dummy" not in converse("y")
    assert (person.get("config/ai/provider"), person.get("config/ai/api_key")) == ("openai", config.MASK)
    assert question not in converse(None)


def test_the_shell_prompt_carries_its_folder_and_tames_escapes(gsv, terminal):
    shell = terminal(gsv, "shell")
    shell.answer("user@gsv:~$", "mkdir work; cd work")
    shell.answer("user@gsv:~/work$", r"printf '\033]0;owned\007%s' $PWD")
    shell.shows(r"\x1b]0;owned\x07/home/user/work")
    shell.answer("user@gsv:~/work$", "exit 7")
    assert (shell.status(), shell.screen.title) == (7, "")
