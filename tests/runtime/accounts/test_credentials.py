import pytest
from server.console.visitor import signed_in
from support.person import Person
from support.rows import opened

from gsv.client.errors import ConnectionLost
from gsv.protocol import accounts, proc
from gsv.protocol.accounts import CreateToken, Invite, ResetPassword, RevokeToken, SetPassword
from gsv.protocol.errors import Forbidden, Invalid, LimitReached, Unauthenticated
from gsv.protocol.oversight import GetAudit
from gsv.protocol.web import CreateLink

PASSWORD, NEW_PASSWORD = "correct horse", "battery staple"


def log_in(kernel, username="other", password=PASSWORD, **options):
    return Person.connect(kernel.url, username=username, password=password, **options)


def assert_closed_by_kernel(client):
    with client, pytest.raises(ConnectionLost):
        client.next_signal(10)


def test_a_password_logs_in_and_only_hashes_of_secrets_are_stored(me, kernel):
    me.call(accounts.CreateAccount("other", "human", PASSWORD))
    with log_in(kernel, "Other") as other:
        assert (other.identity.process.uid, other.identity.admin) == (1002, False)
    secrets = (PASSWORD, me.call(CreateToken()).token, me.call(ResetPassword("other")).code)
    with opened(kernel) as tx:
        stored = repr([tx.all(f"SELECT * FROM {t}") for t in ("accounts", "tokens", "invites", "audit")])
    assert "$argon2id$" in stored
    assert not [secret for secret in secrets if secret in stored]


def test_loopback_is_not_an_identity(kernel):
    for credentials in ({"token": "gsv_user_wrong"}, {"username": "user"}, {"username": "root", "password": PASSWORD}):
        with pytest.raises(Unauthenticated):
            Person.connect(kernel.url, **credentials)


def test_a_short_password_is_refused_and_creates_nobody(me):
    with pytest.raises(Invalid, match="8 characters"):
        me.call(accounts.CreateAccount("other", "human", "short"))
    assert len(me.call(accounts.ListAccounts()).accounts) == 3


def test_guessing_is_throttled_for_a_growing_while_and_tokens_go_on_working(me, other, kernel):
    other.call(SetPassword(PASSWORD))
    for _ in range(5):
        with pytest.raises(Unauthenticated):
            log_in(kernel, password="a wrong guess")
    kernel.restart()
    for name in ("other", "OTHER", "1002"):
        with pytest.raises(LimitReached, match=r"1\d s"):
            log_in(kernel, name)
    other.reconnect()
    kernel.clock.skip(seconds=15)
    with pytest.raises(Unauthenticated):
        log_in(kernel, password="a wrong guess")
    kernel.clock.skip(seconds=15)
    with pytest.raises(LimitReached):
        log_in(kernel)
    kernel.clock.skip(seconds=15)
    log_in(kernel).close()


def test_changing_a_password_takes_the_current_one_and_closes_its_other_connections(other, kernel):
    other.call(SetPassword(PASSWORD))
    with pytest.raises(Forbidden):
        other.call(SetPassword(NEW_PASSWORD))
    with pytest.raises(Unauthenticated):
        other.call(SetPassword(NEW_PASSWORD, current_password="a wrong guess"))
    elsewhere = log_in(kernel)
    with log_in(kernel) as here:
        connection_id = here.connection_id
        here.call(SetPassword(NEW_PASSWORD, current_password=PASSWORD))
        assert_closed_by_kernel(elsewhere)
        assert here.call(proc.Get()).ok and here.connection_id == connection_id
    with pytest.raises(Unauthenticated):
        log_in(kernel)


@pytest.mark.parametrize("way", ["command", "setup", "invitation"])
def test_a_new_password_ends_logins_and_no_other_token(me, kernel, way):
    me.call(SetPassword(PASSWORD))
    expiring = CreateToken(expires_at=kernel.clock.now_ms() + 60_000)
    with log_in(kernel, "user") as by_password:
        login, lasting = by_password.call(expiring), by_password.call(CreateToken())
    for_a_program, logged_in = me.call(expiring), Person.connect(kernel.url, login.token)
    browser, link = signed_in(me), me.call(CreateLink())
    if way == "invitation":
        Person.connect(kernel.url, invite=me.call(ResetPassword("user")).code, password=NEW_PASSWORD).close()
    else:
        me.call(SetPassword(NEW_PASSWORD) if way == "command" else accounts.Setup(password=NEW_PASSWORD))
    assert_closed_by_kernel(logged_in)
    assert (browser.get("/chat").status, browser.post("/login/link", code=link.code).status) == (303, 401)
    valid = {token.token_id for token in me.call(accounts.ListTokens()).tokens if token.revoked_at is None}
    assert valid == {me.identity.token_id, lasting.token_id, for_a_program.token_id}


def test_an_invitation_sets_a_password_once(me, kernel):
    code = me.call(Invite("other")).code
    with pytest.raises(Invalid, match="8 characters"):
        Person.connect(kernel.url, invite=code, password="short")
    with Person.connect(kernel.url, invite=f" {code.upper()}\n", password=PASSWORD) as newcomer:
        assert newcomer.chat("hello") == "done"
    with pytest.raises(Unauthenticated, match="used"):
        Person.connect(kernel.url, invite=code, password=NEW_PASSWORD)
    log_in(kernel).close()


def test_an_invitation_expires_and_is_replaced_by_the_next(me, kernel):
    first, second = me.call(Invite("other")).code, me.call(ResetPassword("other")).code
    with pytest.raises(Unauthenticated):
        Person.connect(kernel.url, invite=first, password=PASSWORD)
    kernel.clock.skip(days=7)
    with pytest.raises(Unauthenticated):
        Person.connect(kernel.url, invite=second, password=PASSWORD)


def test_a_password_reset_by_invitation_closes_the_old_passwords_connections(me, other, kernel):
    other.call(SetPassword(PASSWORD))
    old = log_in(kernel)
    Person.connect(kernel.url, invite=me.call(ResetPassword("other")).code, password=NEW_PASSWORD).close()
    assert_closed_by_kernel(old)


def test_revoking_a_token_closes_its_connections_and_no_others(me, other, kernel):
    made = other.call(CreateToken())
    client, connection_id = Person.connect(kernel.url, made.token), other.connection_id
    other.call(RevokeToken(made.token_id))
    assert_closed_by_kernel(client)
    with pytest.raises(Unauthenticated):
        Person.connect(kernel.url, made.token)
    assert [token.revoked_at is None for token in other.call(accounts.ListTokens()).tokens].count(False) == 1
    assert other.connection_id == connection_id


def test_an_expired_token_closes_its_connections(me, kernel):
    made = me.call(CreateToken(expires_at=kernel.clock.now_ms() + 60_000))
    client = Person.connect(kernel.url, made.token)
    kernel.clock.skip(seconds=61)
    assert_closed_by_kernel(client)
    with pytest.raises(Unauthenticated, match="expired"):
        Person.connect(kernel.url, made.token)


def test_a_token_that_could_not_mean_what_was_asked_is_refused(me):
    for wanted in (CreateToken(expires_at=5), CreateToken(uid=1001, admin=True), CreateToken(allowed_device_id="a")):
        with pytest.raises(Invalid):
            me.call(wanted)


def test_a_device_token_is_no_persons_login(me):
    with pytest.raises(Unauthenticated, match="driver"):
        me.token_client(kind="node")


def test_an_administrators_plain_token_cannot_get_their_power(me, kernel):
    secret = me.call(CreateToken()).token
    with pytest.raises(Forbidden):
        Person.connect(kernel.url, secret, as_root=True)
    ways_up = (CreateToken(admin=True), CreateToken(uid=0), SetPassword(PASSWORD), SetPassword(PASSWORD, "root"))
    with Person.connect(kernel.url, secret) as plain:
        for attempt in (
            *ways_up,
            ResetPassword("user"),
            accounts.RevokeCredentials(),
            RevokeToken(me.identity.token_id),
        ):
            with pytest.raises(Forbidden):
                plain.call(attempt)
        with pytest.raises(Forbidden):
            plain.set("config/ai/max_tokens", 5)
    with me.token_client(admin=True) as administrator:
        administrator.set("config/ai/max_tokens", 5)


def test_acting_as_root_is_audited_under_the_persons_name(me, other, root):
    other.put("~/diary", "private")
    assert root.cat("/home/other/diary") == "private"
    entry = me.call(GetAudit(call="fs.get")).entries[-1]
    assert (entry.actor, entry.as_root, entry.subject) == ("user", True, "/home/other/diary")
