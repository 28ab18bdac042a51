import sqlite3
from contextlib import closing, suppress
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from gsv.kernel.store.sqlite.transaction import SqliteTx

WRITES = {
    "run": lambda tx, number: tx.run("INSERT INTO kept VALUES (?)", number),
    "run_many": lambda tx, number: tx.run_many("INSERT INTO kept VALUES (?)", [(number,)]),
    "all": lambda tx, number: tx.all("INSERT INTO kept VALUES (?) RETURNING number", number),
}
# A step is a write, or a savepoint: its steps, and whether it fails after them.
steps = st.recursive(st.sampled_from(list(WRITES)), lambda inner: st.tuples(st.lists(inner, max_size=3), st.booleans()))


def perform(tx, step, numbers):
    """Returns the numbers that should be left."""
    if isinstance(step, str):
        WRITES[step](tx, number := next(numbers))
        tx.emit(number)
        return [number]
    with suppress(LookupError), tx.savepoint():
        written = [number for each in step[0] for number in perform(tx, each, numbers)]
        if step[1]:
            raise LookupError
        return written
    return []


@given(st.lists(steps, max_size=4))
def test_a_failing_savepoint_takes_back_exactly_its_own_work_wherever_it_begins(program):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript("CREATE TABLE kept (number INTEGER); BEGIN IMMEDIATE")
        tx, numbers = SqliteTx(connection, 0, has_just_begun=True), count()
        expected = [number for step in program for number in perform(tx, step, numbers)]
        assert tx.column("SELECT number FROM kept ORDER BY number") == tx.events == expected
        assert connection.in_transaction and tx.lost_by is None
