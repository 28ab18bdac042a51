from services.net.web_site import Site

from gsv.protocol import mcp
from gsv.protocol.relay import Relay

AIMED = {"sys.mcp.remove": lambda v: mcp.Remove(v.secret)}
# The victim's server only ever asks for a login, so these would fail for the victim too.
SWEEPING = {
    "proc.relay": lambda v: Relay("true", is_script=True, run_as="victim-agent"),
    "sys.mcp.add": lambda v: mcp.Add(v.secret, replace=True),
    "sys.mcp.list": lambda v: mcp.List(),
    "sys.mcp.refresh": lambda v: mcp.Refresh(v.secret),
    "sys.mcp.tools": lambda v: mcp.Tools(v.secret),
    "sys.mcp.logs": lambda v: mcp.Logs(v.secret),
    "sys.mcp.offers": lambda v: mcp.Offers(v.secret, "prompt"),
    "sys.mcp.call": lambda v: mcp.CallTool(v.secret, "tool"),
    "sys.mcp.login": lambda v: mcp.Login(v.secret, "http://127.0.0.1:1/{issuer_hash}"),
    "sys.mcp.login.finish": lambda v: mcp.FinishLogin(v.secret, "http://127.0.0.1:1/"),
}
PEOPLES_BUSINESS = (
    "sys.mcp.add",
    "sys.mcp.logs",
    "sys.mcp.refresh",
    "sys.mcp.remove",
    "sys.mcp.login",
    "sys.mcp.login.finish",
)
VIEWS = [lambda v: mcp.List()]


def furnish(v, me, model):
    me.set("config/net/allow_private", "127.0.0.1")
    with Site() as site:
        site.serve("/mcp", "", status=401)
        v.person.call(mcp.Add(v.secret, f"{site.url}/mcp"))
