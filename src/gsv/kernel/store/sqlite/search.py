"""Full-text search with FTS5."""

from gsv.base.search.words import TOKENIZER
from gsv.kernel.store.search import Definition, Query, Subquery
from gsv.kernel.store.transaction import Row, Tx, marks

_PARTS = ("data", "idx", "content", "docsize", "config")
_MERGED_PAGES = 100  # other writes wait for this many at most


def add(tx: Tx, index: Definition, rows: list[Row]) -> None:
    columns = ["rowid", index.scope, *index.weights]
    tx.run_many(f"INSERT INTO {index.name} ({', '.join(columns)}) VALUES ({marks(columns)})", rows)


def remove(tx: Tx, index: Definition, rows: list[Row]) -> None:
    columns = [index.name, "rowid", index.scope, *index.weights]
    sql = f"INSERT INTO {index.name} ({', '.join(columns)}) VALUES ({marks(columns)})"
    tx.run_many(sql, [("delete", *row) for row in rows])
    tx.run("INSERT INTO unscrubbed_indexes VALUES (?) ON CONFLICT DO NOTHING", index.name)


def merge_some(tx: Tx, index: Definition, is_first: bool) -> bool:
    """FTS5 only marks words as deleted, until it merges all its segments. Returns True if more may be left."""
    before = tx.value("SELECT total_changes()")
    pages = -_MERGED_PAGES if is_first else _MERGED_PAGES
    tx.run(f"INSERT INTO {index.name} ({index.name}, rank) VALUES ('merge', ?)", pages)
    return bool(tx.value("SELECT total_changes()") - before > 1)


def matching(tx: Tx, index: Definition, query: Query, scored: bool) -> Subquery:
    phrases = (" " if query.needs_all else " OR ").join(map(_quoted, query.phrases))
    only_in, scopes = f"{query.only_in}: " if query.only_in else "", " OR ".join(map(_quoted, query.scopes))
    score = f", bm25({index.name}, 0, {', '.join(map(str, index.weights.values()))}) AS score" if scored else ""
    return Subquery(
        f"SELECT rowid AS found_id{score} FROM {index.name} WHERE {index.name} MATCH ?",
        [f"{only_in}({phrases}) AND {index.scope}: ({scopes})"],
    )


def parts(index: Definition) -> list[str]:
    """Returns the tables in which FTS5 keeps it."""
    return [f"{index.name}_{part}" for part in _PARTS]


def replace(tx: Tx, index: Definition, sound_parts: list[str]) -> None:
    # DROP TABLE must read what it drops. So what is unreadable is only unlisted, and VACUUM frees its pages.
    unlisted = [index.name, *(part for part in parts(index) if part not in sound_parts)]
    tx.run("PRAGMA writable_schema = ON")
    try:
        tx.run_many("DELETE FROM sqlite_master WHERE tbl_name = ?", [(table,) for table in unlisted])
    finally:
        tx.run("PRAGMA writable_schema = RESET")
    for table in sound_parts:
        tx.run(f"DROP TABLE IF EXISTS {table}")
    options = ["content = ''", f"tokenize = '{TOKENIZER}'"]
    tx.run(f"CREATE VIRTUAL TABLE {index.name} USING fts5 ({', '.join([index.scope, *index.weights, *options])})")


def _quoted(text: str) -> str:
    return '"' + text.replace("\0", " ").replace('"', '""') + '"'
