"""What makes a kernel one node of several: events through PostgreSQL, and Temporal as its engine.

Call `require_extra` before importing a module here that connects.
"""

from importlib.util import find_spec

from gsv.protocol.errors import Unavailable


def require_extra() -> None:
    if missing := [name for name in ("psycopg", "temporalio") if not find_spec(name)]:
        raise Unavailable(
            f"A cluster needs the `cluster` extra, and {missing[0]} is missing. "
            'Install it with `pip install ".[cluster]"` in the checkout.'
        )
