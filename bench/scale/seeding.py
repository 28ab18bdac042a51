"""Months of use. Processes and messages are stored by the kernel's own functions, while it is stopped."""

import asyncio
import os
import random
import uuid
from functools import partial

from bench.model import WORDS
from gsv.base.clock import Clock
from gsv.kernel import accounts
from gsv.kernel.kernel import Kernel
from gsv.models.messages import AssistantMessage, UserMessage
from gsv.protocol import sched
from gsv.runtime.process.state import chats, conversations, journal, processes, spawning

EVERYWHERE = "common"  # a word that every text holds; `wordN` is in the Nth only
_PER_COMMIT = 500  # on PostgreSQL, each change of a row in one transaction makes the next slower


def text(serial):
    return f"{EVERYWHERE} word{serial} {' '.join(random.Random(serial).choices(WORDS.split(), k=30))}\n"


def _store(rig, unit, count):
    async def write():
        kernel = Kernel(rig.home, Clock(), os.environ.get("GSV_DATABASE_URL"))
        try:
            for start in range(0, count, _PER_COMMIT):
                await kernel.db.write(partial(unit, serials=range(start, min(count, start + _PER_COMMIT))))
        finally:
            await kernel.db.close()

    rig.stop()
    asyncio.run(write())
    rig.start()


def _copies(tx, pid, serials):
    model = processes.by_pid(tx, pid)
    account = accounts.get(tx, model.uid)
    for _ in serials:
        spawning.insert(tx, f"proc:{uuid.uuid4()}", account, None, model.setup, [])


def _exchanges(tx, pid, serials, text):
    process, log = processes.by_pid(tx, pid), conversations.get(tx, pid).log
    for serial in serials:
        message, source = (AssistantMessage, "run") if serial % 2 else (UserMessage, "person")
        version = 0 if source == "person" else None  # as on every message that begins a run
        journal.append(tx, process, log, journal.Entry(message(text(serial)), tx.now, source, memory_version=version))


def idle_processes(rig, count):
    _store(rig, partial(_copies, pid=rig.spawn()), count)


def _chats(tx, pid, serials):
    model = processes.by_pid(tx, pid)
    account = accounts.get(tx, model.uid)
    for serial in serials:
        process = spawning.insert(tx, f"proc:{uuid.uuid4()}", account, None, model.setup, [])
        chats.note_use(tx, process, "default", text(serial))


def listed_chats(rig, count):
    _store(rig, partial(_chats, pid=rig.spawn()), count)


def conversation(rig, count, text=text):
    pid = rig.spawn()
    _store(rig, partial(_exchanges, pid=pid, text=text), count)
    return pid


def files(rig, folder, count):
    rig.put({f"{folder}/{serial}.md": text(serial) for serial in range(count)})


def schedules(rig, count):
    for serial in range(count):
        rig.call(sched.Add(f"job {serial}", sched.Every(86_400_000 + serial), sched.ReminderTarget("hello")))
