"""A browser without the browser: plain HTTP with a cookie and an Origin."""

import json
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

from lxml import html
from websockets.sync.client import connect

from gsv.protocol.web import CreateLink


class Visitor:
    def __init__(self, kernel_url, tls=None):
        self.address = urlsplit(kernel_url).netloc
        self.origin, self.cookie = f"{'https' if tls else 'http'}://{self.address}", ""
        self._connection = partial(HTTPSConnection, context=tls) if tls else HTTPConnection

    def request(self, method, path, body=None, headers=None):
        connection = self._connection(self.address, timeout=30)
        given = {"Cookie": self.cookie, "Origin": self.origin if method == "POST" else None} | (headers or {})
        connection.request(method, path, body, {name: value for name, value in given.items() if value})
        response = connection.getresponse()
        data = response.read()
        connection.close()
        if cookie := response.headers["Set-Cookie"]:
            self.cookie = cookie.partition(";")[0]
        answer = json.loads(data) if "json" in response.headers.get("Content-Type", "") else None
        return SimpleNamespace(status=response.status, headers=response.headers, data=data, answer=answer)

    def get(self, path, **headers):
        return self.request("GET", path, headers=headers)

    def page(self, path):
        response = self.get(path)
        assert response.status == 200, (path, response.data[-600:])
        return html.fromstring(response.data.decode())

    def text(self, path):
        return " ".join(self.page(path).get_element_by_id("main").text_content().split())

    def post(self, to, /, headers=None, **fields):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.request("POST", to, urlencode(fields), form | (headers or {}))

    def do(self, to, /, **fields):
        response = self.post(to, **fields)
        assert response.status == 200, (to, response.data)
        return response.answer

    def upload(self, to, files, /, **fields):
        parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
        parts += [(f'name="files"; filename="{name}"', data) for name, data in files.items()]
        body = b"".join(
            f"--cut\r\nContent-Disposition: form-data; {n}\r\n\r\n".encode() + d + b"\r\n" for n, d in parts
        )
        return self.request("POST", to, body + b"--cut--\r\n", {"Content-Type": "multipart/form-data; boundary=cut"})

    def listen(self, query="", origin=None):
        url = f"ws://{self.address}/live?{query}"
        return connect(url, origin=origin or self.origin, additional_headers={"Cookie": self.cookie}, proxy=None)


def signed_in(person):
    visitor = Visitor(person.target.locate())
    visitor.do("/login/link", code=person.call(CreateLink()).code)
    return visitor
