import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from gsv.protocol import mcp

SERVER = Path(__file__).parents[2] / "services" / "mcp" / "remote_server.py"


def test_an_oauth_login_comes_back_to_the_console(console, me):
    with subprocess.Popen([sys.executable, SERVER], stdout=subprocess.PIPE, text=True) as server:
        try:
            added = console.do("/settings/mcp", name="remote", url=f"{server.stdout.readline().strip()}/oauth")
            consent = urlsplit(console.do("/settings/mcp/remote/login")["go"])
            browser = HTTPConnection(consent.netloc)
            browser.request("GET", f"{consent.path}?{consent.query}")
            back = browser.getresponse().getheader("Location")
            browser.close()
            [form] = console.page(back.removeprefix(console.origin)).xpath("//main//form")
            console.do(form.action, **form.fields)
            assert "log in" in added["say"] and me.call(mcp.Tools("remote")).tools
        finally:
            server.kill()
