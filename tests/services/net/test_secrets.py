from base64 import b64decode, b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsv.base.scrubbing import Scrubber
from gsv.protocol import net
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.protocol.oversight import AddGrant, GetAudit

KEY = "zebra/0123456789+key"


@pytest.mark.parametrize("place", [{}, {"header": "X-Api-Key"}, {"query": "key"}])
def test_an_agent_uses_a_secret_and_never_sees_it(me, agent, site, model, place):
    me.call(net.SetSecret("api", site.url, KEY, **place))
    waiting = agent(f"secret list; curl -iv --secret api {site.url}/echo; curl --secret api {site.url}/drop")
    me.answer(waiting, remember="conversation")
    seen = site.seen[0]
    assert KEY in (seen.query.get("key"), seen.headers["X-Api-Key"], seen.headers.get("Authorization", "")[7:])
    assert "[secret]" in me.results()[0]
    assert "zebra" not in repr([me.history(), waiting, me.call(GetAudit()), model.requests])


def test_a_secret_goes_only_to_its_own_scheme_host_and_port(me, other, site):
    me.call(net.SetSecret("api", site.url, KEY))
    for url in (site.other_url, site.url.replace("http", "https"), "http://127.0.0.1:1", f"{site.url}@localhost"):
        with pytest.raises(Forbidden, match="sent only to"):
            me.call(net.Send(url, secret="api"))
    for unsafe in ({"verify": False}, {"headers": {"range": "bytes=0-3"}}):
        with pytest.raises(Forbidden):
            me.call(net.Send(site.url, secret="api", **unsafe))
    with pytest.raises(NotFound):
        other.call(net.Send(site.url, secret="api"))
    assert not site.seen


def test_a_redirect_takes_no_credential_to_another_host(me, site):
    me.call(net.SetSecret("api", site.url, KEY))
    site.serve("/away", "", status=307, Location=f"{site.other_url}/echo?leak={quote(KEY)}")
    me.sh(f"curl -L --secret api -H 'X-Token: zebra' '{site.url}/redirect?to=/away'")
    assert [KEY in seen.headers.get("Authorization", "") for seen in site.seen] == [True, True, False]
    assert "zebra" not in f"{site.seen[-1].target} {site.seen[-1].headers}"


def test_a_later_plain_read_of_that_host_is_scrubbed_too(me, agent, site):
    me.call(net.SetSecret("api", site.url, KEY))
    me.call(AddGrant("host", "127.0.0.1"))
    site.serve("/log", f"<p>{KEY.replace('/', '&#x2F;')} and {KEY}", "text/html")
    agent(f"fetch {site.url}/log")
    assert me.results() == ["[secret] and [secret]"]


def test_a_bad_secret_is_refused_and_the_old_one_stays(me):
    kept = me.call(net.SetSecret("api", "Site.Test", f"{KEY}\n")).secrets
    assert kept[0].origin == "https://site.test"
    for wrong in ({"value": "short"}, {"host": "site.test/v1"}, {"header": f"X-Key: {KEY}"}, {"header": "Host"}):
        with pytest.raises(Invalid):
            me.call(net.SetSecret(**{"name": "api", "host": "site.test", "value": KEY} | wrong))
    assert me.call(net.ListSecrets()).secrets == kept


@given(st.binary(max_size=7), st.binary(max_size=7))
def test_a_secret_is_found_anywhere_in_base64(before, after):
    encoded = b64encode(before + KEY.encode() + after)
    assert KEY.encode() in b64decode(encoded)
    assert len(Scrubber([KEY]).data(encoded).replace(b"[secret]", b"")) <= len(encoded) - len(KEY) * 4 // 3 + 2
