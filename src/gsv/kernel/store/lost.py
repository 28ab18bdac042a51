"""A home whose database has gone. Starting afresh there would hide the loss, and the next backup would be empty."""

import shlex

from gsv.base.home import Home
from gsv.kernel.store.upgrade import format_of
from gsv.protocol.errors import Conflict


def refuse_if_used(home: Home) -> None:
    """Is called for a home whose database holds nothing."""
    if home.unfinished_restore.exists():
        backup = shlex.quote(home.unfinished_restore.read_text("utf-8", "replace"))
        raise Conflict(
            f"A restore into {home.directory} has not finished. If it is no longer running, run `gsv restore {backup}` "
            f"again, with the same options. To give it up, remove {home.unfinished_restore}."
        )
    if home.token.exists():  # it is written after the first commit
        raise Conflict(
            f"The database is empty or missing, though a kernel has run in {home.directory}. If the data is in "
            "PostgreSQL, check GSV_DATABASE_URL, which names where `gsv migrate` or the first start put it. "
            f"If it is lost, move that folder aside and `gsv restore` a backup. To start afresh, remove {home.token}."
        )


def refuse_empty_postgres(home: Home, name: str) -> None:
    if format_of(home.database):
        raise Conflict(
            f"{name} is empty, and this installation is in {home.database}. Move it there with `gsv migrate --to URL`, "
            "or unset GSV_DATABASE_URL. For a new installation, set GSV_HOME to a new folder."
        )
    refuse_if_used(home)
