"""What only the PostgreSQL store does: sharing a database, conflicts, and losing connections."""

import asyncio
import shutil
import sys
import threading
import time
from contextlib import AsyncExitStack, closing, suppress

import psycopg
import pytest
from support.rows import opened_at

from gsv.base.clock import Clock
from gsv.daemon.cluster.trial.program import free_port
from gsv.kernel.store import lanes, migrations
from gsv.kernel.store.backend import Counts
from gsv.kernel.store.database import Database
from gsv.kernel.store.postgres import presence, writer
from gsv.protocol.errors import Conflict, Invalid, TooLarge, Unavailable

BUMP = "UPDATE counters SET value = ? WHERE name = 'uid'"
UID = "SELECT value FROM counters WHERE name = 'uid'"


@pytest.fixture
def events():
    return []


@pytest.fixture
async def start(postgres_url, events, monkeypatch):
    monkeypatch.setattr(presence, "_LEAVING_SECONDS", 0.3)
    async with AsyncExitStack() as started:

        def start(is_node=True):
            db = Database(postgres_url, Clock(), events.append, is_node)
            started.push_async_callback(db.close)
            return db

        yield start


@pytest.fixture
def outside(postgres_url):
    with opened_at(postgres_url) as tx:
        yield tx


@pytest.fixture
def schema(tmp_path, monkeypatch):
    monkeypatch.setattr(migrations, "SCHEMA", shutil.copytree(migrations.SCHEMA, tmp_path / "schema"))
    return migrations.SCHEMA


def in_lane(lane, db, unit):
    with lanes.within(lane):
        return db.write(unit)


def bump(tx):
    value = tx.value(UID) + 1
    with suppress(Exception):  # which must not hide a conflict
        tx.run(BUMP, value)
    tx.emit(value)
    return value


def interleaved(db, first, second):
    """Each takes its snapshot and does its work before either commits."""
    met = threading.Barrier(2)

    def meeting(work):
        attempts = []

        def unit(tx):
            attempts.append(work(tx))
            if len(attempts) == 1:
                met.wait(20)

        return unit

    return asyncio.gather(in_lane(1, db, meeting(first)), in_lane(2, db, meeting(second)))


def end_connections(outside):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    outside.all(f"SELECT pg_terminate_backend(pid, 5000) {others}")


async def test_lanes_that_fight_over_one_row_lose_no_update_and_publish_each_once(start, events):
    nodes = [start(), start()]
    values = await asyncio.gather(*(in_lane(number % 7, nodes[number % 2], bump) for number in range(300)))
    assert sorted(values) == sorted(events) == list(range(1000, 1300))
    assert sum(node.counts.conflicts for node in nodes) > 0


async def test_one_lane_keeps_its_order_and_has_no_conflict_even_across_nodes(start):
    nodes = [start(), start()]
    values = await asyncio.gather(*(in_lane(1, nodes[number % 2], bump) for number in range(200)))
    assert (values[::2], values[1::2]) == (sorted(values[::2]), sorted(values[1::2]))
    assert [node.counts.conflicts for node in nodes] == [0, 0]
    assert nodes[0].counts.commits < 50


async def test_a_blob_that_one_write_starts_to_use_is_not_dropped_by_another(start):
    db = start()
    await db.write(lambda tx: tx.run("INSERT INTO blobs VALUES ('h', ?)", b"data"))
    used = threading.Event()

    def use(tx):
        tx.run("INSERT INTO blobs VALUES ('h', ?) ON CONFLICT DO NOTHING", b"data")
        tx.run("INSERT INTO files VALUES ('/f', '/', 'file', 4, 0, 0, 0, 0, 'h')")
        used.set()

    def drop_unused(tx):
        assert used.wait(20)
        tx.run("DELETE FROM blobs WHERE hash = 'h' AND NOT EXISTS (SELECT 1 FROM files WHERE ref = hash)")

    await interleaved(db, use, drop_unused)
    assert await db.read(lambda tx: tx.all("SELECT path FROM files JOIN blobs ON hash = ref")) == [("/f",)]


async def test_a_savepoint_costs_no_round_trip_and_takes_back_only_its_own(start):
    def unit(tx):
        with tx.savepoint(), tx.savepoint():
            with suppress(ZeroDivisionError), tx.savepoint():
                tx.run(BUMP, 1) / 0
            first = tx.value(UID)
            tx.run(BUMP, 2)
            with suppress(psycopg.IntegrityError), tx.savepoint(), tx.savepoint():
                tx.run(BUMP, None)
        return first, tx.value(UID)

    db = start()
    trips = []
    db.before_commit = lambda tx: trips.append(db.counts.round_trips)
    assert await db.write(lambda tx: (trips.append(db.counts.round_trips), unit(tx))[1]) == (999, 2)
    assert trips[1] - trips[0] == 5


async def test_a_unit_that_swallows_a_failed_statement_fails_alone(start):
    def careless(tx):
        bump(tx)
        with suppress(psycopg.Error):
            tx.run(BUMP, None)

    db = start()
    outcomes = await asyncio.gather(*map(db.write, (bump, careless, bump)), return_exceptions=True)
    assert (outcomes[0], type(outcomes[1]), outcomes[2]) == (1000, psycopg.errors.NotNullViolation, 1001)


async def test_a_key_that_no_index_can_hold_is_refused_clearly(start):
    key = "".join(map(chr, range(0x4E00, 0x4E00 + 7000, 7)))[::-1] + "".join(map(chr, range(0x8000, 0x9000, 5)))
    with pytest.raises(TooLarge, match="too long for PostgreSQL"):
        await start().write(lambda tx: tx.run("INSERT INTO counters VALUES (?, 0)", key))


async def test_a_long_result_is_read_in_parts(start):
    failing_at_the_end = "SELECT 1 / (5000 - number) FROM generate_series(1, 5000) AS number"
    db = start()
    assert await db.read(lambda tx: next(tx.each(failing_at_the_end))) == (0,)
    with db.reader() as tx:
        rows = tx.each(failing_at_the_end)
        assert next(rows) == (0,)
        await db.write(bump)
        assert tx.value(UID) == 1000
        with pytest.raises(psycopg.errors.DivisionByZero):
            list(rows)


@pytest.mark.parametrize(("first", "second"), [(False, False), (False, True), (True, False)])
async def test_only_nodes_share_a_database(start, first, second):
    running = start(is_node=first)
    with pytest.raises(Conflict, match="Another kernel is using PostgreSQL at 127"):
        start(is_node=second)
    await running.close()
    assert await start(is_node=second).write(bump) == 1000


async def test_a_kernel_that_was_replaced_while_it_was_cut_off_stores_nothing_more(start, outside):
    old = start(is_node=False)
    await old.write(bump)
    end_connections(outside)
    start(is_node=False)
    with pytest.raises(Unavailable, match=r"Nothing was stored.*Another kernel"):
        await old.write(bump)
    assert outside.value(UID) == 1000


async def test_nodes_that_start_together_migrate_once(postgres_url, schema, outside):
    (schema / "900_once.sql").write_text("UPDATE counters SET value = value + 1;")
    nodes = await asyncio.gather(*(asyncio.to_thread(presence.Presence, postgres_url, True) for _ in range(4)))
    for node in nodes:
        node.close()
    assert outside.value(UID) == 1000


async def test_an_upgrade_waits_for_old_nodes_applies_all_or_none_and_bars_the_old_release(start, schema, outside):
    old = start()
    (schema / "900_good.sql").write_text("UPDATE counters SET value = value + 1;")
    with pytest.raises(Conflict, match="stop them all first"):
        start()
    await old.close()
    (schema / "901_bad.sql").write_text("DROP TABLE missing;")
    with pytest.raises(Unavailable, match=r'"missing" does not exist.*left untouched'):
        start()
    assert outside.value(UID) == 999
    (schema / "901_bad.sql").unlink()
    await start().close()
    (schema / "900_good.sql").unlink()
    with pytest.raises(Unavailable, match=r"has format \d+.*upgrade gsv"):
        start()
    assert outside.value(UID) == 1000


async def test_the_store_outlives_a_crash_of_the_server(start, postgres_server, monkeypatch):
    db = start(is_node=False)
    await db.write(bump)
    await db.read(lambda tx: tx.value(UID))
    postgres_server.stop()
    try:
        with pytest.raises(Unavailable, match="Cannot reach PostgreSQL"):
            await db.read(lambda tx: tx.value(UID))
        with monkeypatch.context() as impatient, pytest.raises(Unavailable, match="Nothing was stored"):
            impatient.setattr(writer, "_RECONNECT_SECONDS", 0)
            await db.write(bump)
        waiting = db.write(bump)
    finally:
        postgres_server.start()
    assert await waiting == await db.read(lambda tx: tx.value(UID)) == 1001


async def test_a_connection_lost_before_the_commit_goes_unseen(start, outside, events):
    attempts = []

    def unit(tx):
        attempts.append(bump(tx))
        if len(attempts) == 1:
            end_connections(outside)

    await start().write(unit)
    assert (attempts, events, outside.value(UID)) == ([1000, 1000], [1000], 1000)


def cut_next_commit(monkeypatch, then, is_sent):
    """The connection ends while the writer waits for the answer to its next COMMIT."""
    end = writer._end

    def cut(wire, how):
        if how != "COMMIT":
            return end(wire, how)
        monkeypatch.setattr(writer, "_end", end)
        if is_sent:
            end(wire, how)
        then()
        return wire.ask("SELECT 1")

    monkeypatch.setattr(writer, "_end", cut)


@pytest.mark.parametrize("is_sent", [True, False])
async def test_a_commit_whose_answer_is_lost_is_stored_and_published_once(start, outside, events, monkeypatch, is_sent):
    db = start()
    await db.write(bump)
    cut_next_commit(monkeypatch, lambda: end_connections(outside), is_sent)
    assert (await db.write(bump), events, outside.value(UID)) == (1001, [1000, 1001], 1001)


async def test_a_commit_that_cannot_be_looked_up_has_an_unknown_outcome(start, postgres_server, monkeypatch):
    db = start()
    monkeypatch.setattr(writer, "_RECEIPT_SECONDS", 0)
    cut_next_commit(monkeypatch, postgres_server.stop, is_sent=True)
    try:
        with pytest.raises(Unavailable, match="may or may not have been stored"):
            await db.write(bump)
    finally:
        postgres_server.start()
    assert await db.write(bump) == 1001


async def test_a_unit_that_computes_for_long_is_given_time(start, monkeypatch):
    monkeypatch.setitem(writer._AMONG_NODES, "idle_in_transaction_session_timeout", "100ms")
    monkeypatch.setattr(writer, "_SLOW_CPU_SECONDS", 0)
    assert await start().write(lambda tx: time.sleep(0.2) or bump(tx)) == 1000


async def test_frozen_nodes_lose_their_locks_wherever_they_stopped(start, postgres_url):
    db, thawed, attempts = start(), threading.Event(), []

    def freezing(tx):
        attempts.append(bump(tx))
        return thawed.wait(60)

    in_a_unit = in_lane(1, start(), freezing)
    with closing(writer.connect(postgres_url, "frozen", False, Counts())) as receiving:  # False: it has no timeouts
        writer._begin(receiving, 2, alone=False)
        receiving.queue("SELECT repeat('x', 30000000)")
        receiving.divide()
        receiving._flush()
        while not attempts:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert sorted(await asyncio.gather(in_lane(1, db, bump), in_lane(2, db, bump))) == [1000, 1001]
    thawed.set()
    await in_a_unit
    assert attempts == [1000, 1002]


@pytest.mark.parametrize(
    ("url", "error", "cause"),
    [
        ("postgresql://gsv:hunter2@127.0.0.1:{closed}/gsv", Unavailable, "Connection refused"),
        ("postgresql://gsv:hunter2@127.0.0.1:{port}/postgres", Unavailable, "password authentication failed"),
        ("postgresql://gsv@127.0.0.1:{port}/postgres?password=hunter2", Unavailable, "password authentication"),
        ("postgresql://gsv:a@hunter2@127.0.0.1:{port}/gsv", Invalid, "percent-encoded"),
        ("postgresql://127.0.0.1:hunter2/a@127.0.0.1:{port}/gsv", Invalid, "percent-encoded"),
        ("postgresql://gsv:%hunter2@127.0.0.1:{port}/gsv", Invalid, "percent-encoded"),
        ("mysql://gsv:hunter2@127.0.0.1:{port}/gsv", Invalid, "not a PostgreSQL URL"),
    ],
)
async def test_a_bad_url_is_explained_without_its_password(postgres_server, url, error, cause):
    with pytest.raises(error, match=cause) as raised:
        Database(url.format(port=postgres_server.port, closed=free_port()), Clock(), print)
    assert "hunter2" not in raised.value.message and raised.value.__cause__ is None


async def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(Unavailable, match=r"gsv-os\[cluster\]"):
        Database("postgresql://127.0.0.1/gsv", Clock(), print)
