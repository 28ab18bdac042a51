import stat

AS_NOBODY = {"GSV_TOKEN": ""}


def test_an_invited_person_logs_in_and_out(gsv):
    code = gsv.json("account", "invite", "other")["code"]
    assert "auth login" in gsv("ps", env=AS_NOBODY, status=1).stderr
    login = gsv.json("auth", "login", "--invite", code, stdin="long enough\n", env=AS_NOBODY)
    assert stat.S_IMODE(gsv.home.settings.stat().st_mode) == 0o600
    assert gsv("shell", "-c", "whoami", env=AS_NOBODY).stdout == "other\n"
    gsv("config", "set", "config/ai/model", "x", env=AS_NOBODY, status=1)
    gsv("auth", "logout", env=AS_NOBODY)
    tokens = gsv("-u", "other", "-p", "long enough", "auth", "token", "list").stdout
    assert any(line.startswith(login["tokenId"]) and "revoked" in line for line in tokens.splitlines())
    assert gsv.home.read_settings().logins == {}


def test_an_administrators_login_keeps_their_power_until_it_expires(gsv, kernel):
    gsv("auth", "setup", "--new-password", "-", stdin="long enough\n")
    gsv("auth", "login", "--username", "user", "--password", "long enough", env=AS_NOBODY)
    gsv("config", "set", "config/ai/max_tools", "5", env=AS_NOBODY)
    kernel.clock.skip(days=1)
    assert "auth login" in gsv("ps", env=AS_NOBODY, status=1).stderr


def test_a_token_is_ordinary_unless_made_with_admin(gsv):
    plain = gsv.json("auth", "token", "create", "--kind", "user")
    powerful = gsv("auth", "token", "create", "--admin", "--expires-in", "1h").stdout.strip()
    gsv("--token", plain["token"], "account", "create", "other", "--kind", "human", status=1)
    created = gsv.json("account", "create", "other", "--kind", "human", "--token", powerful)
    assert (created["uid"], created["username"], created["home"]) == (1002, "other", "/home/other")
    gsv("auth", "token", "revoke", plain["tokenId"])
    gsv("ps", "--token", plain["token"], status=1)


def test_other_peoples_data_takes_root(gsv, other):
    other.put("diary.md", "private")
    gsv("fs", "cat", "/home/other/diary.md", status=1)
    assert gsv("--root", "fs", "cat", "/home/other/diary.md").stdout == "private"
    assert "removed=other" in gsv("account", "remove", "other").stdout


def test_a_new_password_is_typed_twice_and_not_shown(gsv, terminal):
    passwd = terminal(gsv, "account", "passwd")
    passwd.answer("New password:", "long enough")
    passwd.answer("Again:", "long enough")
    assert passwd.status() == 0
    assert b"long enough" not in passwd.raw
    gsv("-u", "user", "ps", stdin="long enough\n")


def test_config_values_go_in_and_out_bare(gsv):
    gsv("config", "set", "users/1000/ai/model", "-", stdin="\ufeffsmall\r\n")
    assert gsv("config", "get", "users/user/ai/model").stdout == "small\n"
    assert "users/1001/ai/model = small\n" in gsv("config", "get", "users/1001/ai").stdout
    assert gsv("config", "get", "config/ai/reasoning", status=1).stdout == ""


def test_a_reset_is_confirmed_and_offers_to_end_what_still_works(gsv, other, terminal):
    assert "--yes" in gsv("account", "reset", "other", status=2).stderr
    assert other.identity.token_id in gsv("account", "reset", "other", "--yes").stderr
    screen = terminal(gsv, "account", "reset", "other")
    for question in ("Reset its password? [y/N]", "now? [y/N]"):
        screen.shows(question)
        screen.child.send("y\r")
    assert screen.status() == 0 and "--invite" in screen.text
    assert gsv.json("account", "credentials", "other")["credentials"] == []


def test_a_person_is_disabled_and_enabled(gsv, other):
    assert [gsv.json("account", word, "other")["disabled"] for word in ("disable", "enable")] == [True, False]
