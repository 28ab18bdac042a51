import asyncio

import pytest

from gsv.base.clock import Clock
from gsv.kernel.store.database import Database
from gsv.runtime.engine.temporal.fence import Attempt, Replaced


@pytest.fixture
async def db(tmp_path, empty_database_url):
    db = Database(empty_database_url or tmp_path / "gsv.db", Clock(), lambda event: None)
    yield db
    await db.close()


async def count(db):
    return await db.write(
        lambda tx: tx.value("UPDATE counters SET value = value + 1 WHERE name = 'uid' RETURNING value")
    )


async def test_a_replaced_attempt_and_the_tasks_that_it_starts_commit_nothing(db):
    earlier, later, unrelated = Attempt("proc:a", 1), Attempt("proc:a", 2), Attempt("proc:b", 3)
    for attempt in (earlier, unrelated):
        await db.write(attempt.take_over)
    with earlier.fencing():
        first = await count(db)
    await db.write(later.take_over)
    with earlier.fencing():
        for write in (count(db), asyncio.create_task(count(db))):
            with pytest.raises(Replaced):
                await write
    with later.fencing():
        assert await count(db) == first + 1


async def test_an_attempt_that_froze_before_it_began_cannot_take_the_work_back(db):
    later = Attempt("proc:a", 2)
    await db.write(later.take_over)
    with pytest.raises(Replaced):
        await db.write(Attempt("proc:a", 1).take_over)
    with later.fencing():
        assert await count(db)
