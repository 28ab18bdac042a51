import re

from support.model import call, shell


def test_a_cleared_result_is_read_again_although_shell_is_this_machine(me, model, agent, folder):
    me.set("config/ai/working_context_tokens", 20_000)
    for number in range(18):
        (folder / f"{number}.txt").write_text(("word " * 20 + "\n") * 30 + f"end{number}.")

    def follow_pointer(request):
        assert "end0." not in request.results[0]
        return shell(re.search(r"`(proc show \d+)`", request.results[0])[1] + " | grep 'end0;*'")

    reads = (call("Read", path=f"{number}.txt") for number in range(18))
    model.script(*reads, follow_pointer, shell("proc show 1 2>/dev/null; ls"))
    me.set("users/1000/ai/agent/tools", "all")
    agent("ask", "go")
    read_again, longer_script = model.requests[-1].results[-2:]
    assert "end0." in read_again and "calc.py" in longer_script
