from support.model import call


def test_even_under_all_a_command_must_ask_for_credentials(me, model, open_app, env, monkeypatch):
    monkeypatch.setenv("HOME", env["HOME"])
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-variable")
    pid = open_app("all")
    model.script(call("Shell", input="echo $OPENAI_API_KEY"))
    assert me.run(pid=pid).run
    assert "dummy-variable" not in me.results(pid)[-1]
    model.script(call("Shell", input="echo $OPENAI_API_KEY", credentials=True))
    me.answer(me.run(pid=pid))
    assert me.results(pid)[-1] == "dummy-variable"
