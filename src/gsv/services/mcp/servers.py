import posixpath

from msgspec import Struct

from gsv.kernel.addresses import web_url
from gsv.kernel.approval import grants
from gsv.kernel.events import Shared
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import NotFound
from gsv.protocol.mcp import ServerInfo, ServerState
from gsv.protocol.remedies import see
from gsv.services.mcp.messages import Saved
from gsv.services.mcp.spec import Program, Spec


class Server(Struct, frozen=True):
    id: str
    owner_uid: int
    name: str
    spec: Spec
    by_admin: bool
    tools: int | None = None
    needs_login: bool = False

    def info(self, running: bool) -> ServerInfo:
        state: ServerState = "needs-login" if self.needs_login else "running" if running else "idle"
        if isinstance(self.spec, Program):
            return ServerInfo(self.name, "stdio", posixpath.basename(self.spec.command[0]), state, self.tools)
        return ServerInfo(self.name, "http", str(web_url(self.spec.url).origin()), state, self.tools)


class Outdated(Shared):
    """The other nodes' workers for this server have an old login, or an old list of tools."""

    server_id: str


class Forgotten(Shared):
    """The event that tells every node to stop a server's worker."""

    server_id: str


def of_owner(tx: Tx, owner_uid: int) -> list[Server]:
    sql = "SELECT id, name, spec, by_admin, tools, needs_login FROM mcp_servers WHERE owner_uid = ? ORDER BY name"
    return [
        Server(id_, owner_uid, name, load(spec, Spec), bool(by_admin), tools, bool(needs_login))  # type: ignore[arg-type]
        for id_, name, spec, by_admin, tools, needs_login in tx.all(sql, owner_uid)
    ]


def find(tx: Tx, owner_uid: int, name: str) -> Server:
    known = {server.name: server for server in of_owner(tx, owner_uid)}
    if name not in known:
        raise NotFound(f"There is no MCP server {name!r}.{nearest(name, known)}", remedy=see("mcp list", "mcp"))
    return known[name]


def for_prompt(tx: Tx, owner_uid: int) -> str:
    """Names each server that has answered once, whatever has happened to it since."""
    names = tx.column("SELECT name FROM mcp_servers WHERE owner_uid = ? AND tools IS NOT NULL ORDER BY name", owner_uid)
    return (
        f"{', '.join(names)} (in Shell: `mcp tools SERVER`, `mcp describe`, `mcp call`, `mcp --help`)"
        if names
        else "none"
    )


def insert(tx: Tx, server: Server) -> None:
    row = (server.id, server.owner_uid, server.name, dump(server.spec), server.by_admin)
    tx.run("INSERT INTO mcp_servers VALUES (?, ?, ?, ?, ?, ?, ?)", *row, server.tools, server.needs_login)


def update(tx: Tx, server: Server) -> None:
    tx.run(
        "UPDATE mcp_servers SET tools = ?, needs_login = ? WHERE id = ?", server.tools, server.needs_login, server.id
    )


def forget(tx: Tx, server: Server) -> None:
    tx.run("DELETE FROM mcp_servers WHERE id = ?", server.id)
    tx.emit(Forgotten(server.id))


def revoke_grants(tx: Tx, server: Server) -> None:
    """A grant that stayed would pass to whichever server next has this name."""
    for grant in grants.of_owner(tx, server.owner_uid):
        if grant.scope.kind == "mcp" and grant.scope.value.startswith(f"{server.name}/"):
            grants.revoke(tx, grant.grant_id)


def saved_by(tx: Tx, server_id: str) -> list[Saved]:
    return [
        Saved(*row) for row in tx.all("SELECT name, value, expires_at FROM mcp_oauth WHERE server_id = ?", server_id)
    ]


def save(tx: Tx, server_id: str, saved: Saved) -> None:
    tx.run("DELETE FROM mcp_oauth WHERE server_id = ? AND (name = ? OR expires_at < ?)", server_id, saved.name, tx.now)
    if saved.value is not None:  # the server may have been removed meanwhile
        sql = "INSERT INTO mcp_oauth SELECT id, ?, ?, ? FROM mcp_servers WHERE id = ?"
        tx.run(sql, saved.name, saved.value, saved.expires_at, server_id)
