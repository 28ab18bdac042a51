"""The store that several nodes can share. Call `require_extra` before importing a module here that connects."""

from importlib import import_module

from gsv.protocol.errors import Unavailable
from gsv.protocol.remedies import how_to_add


def require_extra(*more_modules: str) -> None:
    try:
        for name in ("psycopg", *more_modules):
            import_module(name)
    except ImportError as error:
        raise Unavailable(
            f"PostgreSQL and Temporal need the `cluster` extra ({error}). {how_to_add('cluster')}"
        ) from error
