from gsv.protocol import chats


def test_a_chat_is_kept_from_the_command_line(gsv, me, model):
    model.script("Red.", "Blue.")
    me.settle(pid := me.call(chats.Start("Name a colour")).pid)
    gsv("proc", "rename", pid, "Colours")
    gsv("proc", "model", "larger", "--pid", pid)
    gsv("proc", "retry", pid, "--text", "Name another")
    me.settle(pid)
    assert model.requests[-1].body["model"] == "larger"
    assert gsv("proc", "export", pid).stdout == "# Colours\n\n## You\n\nName another\n\n## agent\n\nBlue.\n"
    gsv("proc", "shelve", pid)
    assert "Colours" in gsv("proc", "chats", "--archived").stdout
    gsv("proc", "erase", pid)
    assert not me.call(chats.List(query="colours")).chats
