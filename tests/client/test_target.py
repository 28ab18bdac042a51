import threading
from http import HTTPStatus

import pytest
from websockets.sync.server import serve

from gsv.base.home import Home, Settings
from gsv.client import Client
from gsv.client.target import Target, normal_url
from gsv.protocol.errors import Invalid, Unauthenticated, Unavailable


@pytest.fixture
def stocked_home(tmp_path, monkeypatch):
    monkeypatch.delenv("GSV_URL", raising=False)
    home = Home(tmp_path)
    home.token.write_text("admin-secret\n")
    home.write_settings(Settings(logins={"ws://127.0.0.1:1/ws": "saved-secret"}))
    return home


@pytest.mark.parametrize("typed", ["ws://Box:1/ws", "http://box:1", "ws://box:1/", " ws://box:1/ws/ "])
def test_a_kernel_has_one_spelling(typed):
    assert normal_url(typed) == "ws://box:1/ws"


@pytest.mark.parametrize("typed", ["box:1", "ftp://box", "ws://", "ws://box:port", "ws://me:pw@box", "ws://[::1"])
def test_a_bad_url_is_refused_with_the_right_form(typed):
    with pytest.raises(Invalid, match="ws://HOST:PORT/ws"):
        normal_url(typed)


def test_each_stored_credential_goes_only_to_its_own_kernel(stocked_home):
    assert Target(None, stocked_home).stored_token() == "admin-secret"
    assert Target("http://127.0.0.1:1", stocked_home).stored_token() == "saved-secret"
    with pytest.raises(Unauthenticated, match="auth login"):
        Target("ws://127.0.0.1:2/ws", stocked_home).stored_token()


def test_a_redirect_does_not_carry_the_token_elsewhere(stocked_home):
    paths = []

    def redirect(connection, request):
        paths.append(request.path)
        response = connection.respond(HTTPStatus.FOUND, "")
        response.headers["Location"] = "/elsewhere"
        return response

    with serve(lambda connection: None, "127.0.0.1", 0, process_request=redirect) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(Unavailable, match="302"):
            Client.connect(f"ws://127.0.0.1:{server.socket.getsockname()[1]}/ws", "secret", home=stocked_home)
    assert paths == ["/ws"]
