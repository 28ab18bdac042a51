from support.model import call


def read_it(request):
    return call("Read", target="gsv", path=request.said[-1].rpartition("file: ")[2].strip())


def test_ask_attaches_a_file_that_the_agent_can_read(agent, model):
    model.script(read_it)
    agent("ask", "Check it", "--attach", "calc.py")
    assert 'on the target "gsv"' in model.requests[0].said[-1] and "a - b" in model.requests[1].results[0]


def test_the_screen_attaches_a_dropped_file_and_shows_a_given_one(terminal, me, model, folder):
    me.set("users/1000/ai/agent/tools", "all")
    (folder / "my notes.txt").write_text("ferns")
    model.script(call("Shell", target="gsv", input="give /home/user/attachments/*/*"), "Here.")
    app = terminal()
    app.idle("agent in ~/project")
    app.press("/attach none\r")
    app.shows("Nothing was attached")
    app.press("/attach my\\ notes.txt\r")
    app.shows("With your next message: my notes.txt")
    app.press("Hand it back\r")
    app.idle("Here.", "File: my notes.txt", "gsv fs get")
