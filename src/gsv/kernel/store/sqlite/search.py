"""Full-text search with FTS5."""

from gsv.kernel.store.search import Definition, Query, Subquery
from gsv.kernel.store.transaction import Row, Tx, marks

_PARTS = ("data", "idx", "content", "docsize", "config")


def add(tx: Tx, index: Definition, rows: list[Row]) -> None:
    columns = ["rowid", index.scope, *index.weights]
    tx.run_many(f"INSERT INTO {index.name} ({', '.join(columns)}) VALUES ({marks(columns)})", rows)


def matching(tx: Tx, index: Definition, query: Query, scored: bool) -> Subquery:
    phrases = (" " if query.needs_all else " OR ").join(map(_quoted, query.phrases))
    columns, scopes = query.only_in or " ".join(index.weights), " OR ".join(map(_quoted, query.scopes))
    score = f", bm25({index.name}, 0, {', '.join(map(str, index.weights.values()))}) AS score" if scored else ""
    return Subquery(
        f"SELECT rowid AS found_id{score} FROM {index.name} WHERE {index.name} MATCH ?",
        [f"{{{columns}}}: ({phrases}) AND {index.scope}: ({scopes})"],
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
    options = [f"tokenize = '{index.tokenizer}'"]
    if not index.keeps_text:
        options.insert(0, "content = ''")
    tx.run(f"CREATE VIRTUAL TABLE {index.name} USING fts5 ({', '.join([index.scope, *index.weights, *options])})")


def _quoted(text: str) -> str:
    return '"' + text.replace("\0", " ").replace('"', '""') + '"'
