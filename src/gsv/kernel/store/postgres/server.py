"""Reaching the server. No message made here holds the password."""

from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from gsv.protocol.errors import Invalid, Unavailable

_OLDEST_VERSION = 14
_UNLESS_IN_URL = {  # so that a server that has vanished is noticed
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_EVERYWHERE = {
    "idle_session_timeout": "0",
    "statement_timeout": "0",
    "client_min_messages": "error",
    # The server notices a kernel that has vanished.
    "tcp_keepalives_idle": "2",
    "tcp_keepalives_interval": "1",
    "tcp_keepalives_count": "5",
}


class Unreachable(Unavailable):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"Cannot reach {name}: {cause}. Check that the server runs, and that the URL is right.")


def _parts(url: str) -> dict[str, Any]:
    """libpq quotes what it cannot parse, and takes the rest of a password with an @ or / in it for another part."""
    try:
        parts = conninfo_to_dict(url) if url.startswith(("postgresql://", "postgres://")) else None
    except (psycopg.Error, UnicodeError):
        parts = None
    if (
        parts is None
        or "@" in f"{parts.get('host')}{parts.get('dbname')}"
        or str(parts.get("port", "")).strip("0123456789,")
    ):
        raise Invalid(
            "That is not a PostgreSQL URL. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any of @ / : ? # % in the password percent-encoded."
        )
    return parts


def name_of(url: str) -> str:
    parts = _parts(url)
    place = ":".join(str(parts[key]) for key in ("host", "port") if key in parts)
    return f"PostgreSQL at {place or 'its default socket'}/{parts.get('dbname', '')}".removesuffix("/")


def connect(url: str, name: str = "gsv", **settings: str) -> psycopg.Connection[Any]:
    """Opens a plain connection in autocommit mode, as for LISTEN. It blocks. `name` shows in pg_stat_activity."""
    options: dict[str, Any] = _UNLESS_IN_URL | _parts(url) | {"application_name": name, "client_encoding": "UTF8"}
    try:
        connection = psycopg.connect(autocommit=True, **options)
    except psycopg.Error as error:
        raise Unreachable(name_of(url), cause_of(error)) from None
    try:
        _refuse_unfit(connection, name_of(url))
        connection.execute("".join(f"SET {key} = '{value}';" for key, value in (_EVERYWHERE | settings).items()))
    except BaseException as error:
        connection.close()
        if isinstance(error, psycopg.Error):
            raise Unreachable(name_of(url), cause_of(error)) from None
        raise
    return connection


def cause_of(error: BaseException) -> str:
    """Returns the error's first line: the others are advice, or quote stored values."""
    return str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")


def _refuse_unfit(connection: psycopg.Connection[Any], name: str) -> None:
    if (version := connection.info.server_version // 10_000) < _OLDEST_VERSION:
        raise Invalid(f"{name} has version {version}. Use version {_OLDEST_VERSION} or newer.")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise Invalid(f"{name} has the encoding {encoding}. Make one with `createdb -E UTF8 -T template0`.")
