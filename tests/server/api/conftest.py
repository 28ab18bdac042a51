from contextlib import ExitStack, closing
from http.client import HTTPConnection
from types import SimpleNamespace

import msgspec
import pytest

from gsv.protocol import accounts


@pytest.fixture
def address(kernel):
    return kernel.url.removeprefix("ws://").removesuffix("/ws")


@pytest.fixture
def client_for(address):
    """The official client, with its usual retries."""
    from openai import OpenAI

    with ExitStack() as clients:
        yield lambda token: clients.enter_context(OpenAI(base_url=f"http://{address}/v1", api_key=token))


@pytest.fixture
def token(me):
    return me.call(accounts.CreateToken()).token


@pytest.fixture
def client(client_for, token):
    return client_for(token)


@pytest.fixture
def post(address):
    def post(path, body, token=None, **headers):
        with closing(HTTPConnection(address)) as connection:
            connection.request("POST", path, body, headers | ({"Authorization": f"Bearer {token}"} if token else {}))
            response = connection.getresponse()
            return SimpleNamespace(
                status=response.status, headers=response.headers, json=msgspec.json.decode(response.read())
            )

    return post
