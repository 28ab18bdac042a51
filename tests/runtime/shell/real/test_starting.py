def test_the_shell_starts_when_bubblewrap_is_found_through_the_link_bin(me, real_shell, monkeypatch):
    monkeypatch.setenv("PATH", "/bin:/usr/bin")
    assert me.sh("echo hi") == "hi\n"
