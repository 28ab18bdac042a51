import pytest
from server.console.visitor import signed_in
from support.person import Person
from support.waiting import eventually

from gsv.protocol import accounts, hooks
from gsv.protocol.accounts import CreateToken, Invite, ListCredentials, ResetPassword, RevokeToken, SetPassword
from gsv.protocol.errors import Conflict, NotFound, Unauthenticated
from gsv.protocol.oversight import GetAudit

PASSWORD = "correct horse"


def works(kernel, *token, **credentials):
    try:
        Person.connect(kernel.url, *token, **credentials).close()
    except Unauthenticated:
        return False
    return True


def test_an_invitation_enters_no_account_and_a_reset_makes_none(me, other, kernel):
    before = me.call(accounts.ListAccounts())
    for name in ("root", "other", " Other", "0", "agent"):
        with pytest.raises(Conflict, match="gsv account reset"):
            me.call(Invite(name))
    with pytest.raises(NotFound):
        me.call(ResetPassword("ohter"))
    assert signed_in(me).post("/settings/people", username="root").status == 409
    assert me.call(accounts.ListAccounts()) == before and kernel.rows("SELECT 1 FROM invites") == []


def test_a_reset_names_what_still_works_and_can_end_it(me, other, kernel):
    other.call(SetPassword(PASSWORD))
    agents = other.call(CreateToken(uid=1003, label="script"))
    other.call(CreateToken("node", allowed_device_id="pi"))
    other.call(hooks.Add("builds"))
    expected = {("token", ""), ("token", "script"), ("device", "pi"), ("hook", "builds")}
    for call in (ResetPassword("other"), SetPassword(PASSWORD, "other")):
        assert {(it.kind, it.label) for it in me.call(call).credentials} == expected
    reset = me.call(ResetPassword("other", revoke=True))
    assert reset.credentials == [] and not works(kernel, agents.token)
    assert not works(kernel, username="other", password=PASSWORD)
    assert works(kernel, invite=reset.code, password=PASSWORD)


def test_the_console_shows_and_revokes_a_members_tokens(me, other, kernel):
    made, browser = other.call(CreateToken(label="her script")), signed_in(me)
    assert signed_in(other).get("/settings/people/user").status == 403
    assert "her script" in browser.text("/settings/people/other")
    browser.do(f"/settings/tokens/{made.token_id}/revoke")
    assert not works(kernel, made.token)
    assert "enters their account" in browser.do("/settings/people/other/reset")["html"]
    browser.do("/settings/people/other/revoke")
    assert me.call(ListCredentials("other")).credentials == []


def test_revocation_follows_what_a_token_made(me, kernel):
    with me.token_client() as leaked, leaked.token_client() as second:
        third, browser = second.call(CreateToken()), signed_in(second)
        leaked_id = leaked.identity.token_id
        second.call(RevokeToken(second.identity.token_id, keep_made=True))
    assert works(kernel, third.token)
    assert len(me.call(RevokeToken(leaked_id)).tokens) == 2
    assert not works(kernel, third.token) and browser.get("/chat").status == 303


def test_a_token_can_retire_its_maker_and_signing_out_ends_nothing_else(me, kernel):
    with me.token_client() as old, old.token_client() as successor:
        assert successor.call(RevokeToken(old.identity.token_id)).tokens == []
    browser = signed_in(me)
    browser.do("/settings/tokens", label="made in the browser")
    browser.do("/logout")
    assert "made in the browser" in [it.label for it in me.call(ListCredentials()).credentials]


def test_this_machines_token_is_replaced_as_soon_as_it_is_revoked(me, kernel):
    old = kernel.home.token.read_text()
    me.call(RevokeToken(me.identity.token_id))
    eventually(lambda: kernel.home.token.read_text() != old)
    assert works(kernel, kernel.home.token.read_text()) and not works(kernel, old)


def test_logins_are_audited(me, kernel):
    assert works(kernel, invite=me.call(ResetPassword("user")).code, password=PASSWORD)
    assert not works(kernel, username="user", password="a wrong guess")
    assert works(kernel, username="user", password=PASSWORD)
    signed_in(me)
    found = [(it.subject.split()[-1], it.outcome) for it in me.call(GetAudit(call="sys.connect")).entries]
    assert found == [("invitation", "ok"), ("password", "denied"), ("password", "ok"), ("link", "ok")]
