"""The store that several nodes can share. Call `require_extra` before importing a module here that connects."""

from gsv.protocol.errors import Unavailable


def require_extra() -> None:
    try:
        import psycopg  # noqa: F401
    except ImportError as error:
        raise Unavailable(
            f"PostgreSQL needs the `cluster` extra ({error}). "
            'Install it with `pip install ".[cluster]"` in the checkout, or unset GSV_DATABASE_URL.'
        ) from error
