"""A home whose database has gone. Starting afresh there would hide the loss, and the next backup would be empty."""

from gsv.home import Home
from gsv.protocol.errors import Conflict


def refuse_if_used(home: Home) -> None:
    """For a home whose database holds nothing."""
    if home.token.exists():  # it is written after the first commit
        raise Conflict(
            f"The database is empty or missing, though a kernel has run in {home.directory}. If the data is in "
            "PostgreSQL, check GSV_DATABASE_URL. If it is lost, move that folder aside and `gsv restore` a backup. "
            f"To start afresh, remove {home.token}."
        )
