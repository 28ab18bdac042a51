"""Looks for new mail for schedules. A match and the cursor that passes it are one commit, so it counts once."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from gsv.base.clock import moment
from gsv.kernel import accounts as people
from gsv.kernel import notices
from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol import mail, mail_query
from gsv.protocol.errors import SyscallError
from gsv.protocol.sched import OnMail
from gsv.runtime.engine.wakeups import set_timer
from gsv.services.mail import accounts, jobs
from gsv.services.remote import accounts as remote
from gsv.services.remote.accounts import RemoteAccount
from gsv.services.schedules import schedules, triggers

TIMER = "mail"

_EVERY_MS = 15_000
_LONGEST_PAUSE_MS = 900_000  # providers lock an account that keeps trying a wrong password
_TELL_AT_FAILURE = 4
_MOST_WAITING = 50  # for one schedule; later mail waits on the server


class Due(Struct):
    pass


class _Watch(Struct):
    schedule: schedules.Schedule
    account: RemoteAccount
    filter: str
    cursor: str
    failures: int

    @property
    def streak(self) -> str:
        return f"mail:{self.schedule.id}:{self.account.id}"


class NewMail(triggers.Source):
    def is_watching(self, tx: Tx, schedule_id: str, wanted: OnMail) -> bool:
        sql = "SELECT 1 FROM mail_cursors WHERE schedule_id = ? AND filter = ?"
        return bool(tx.value(sql, schedule_id, wanted.filter))

    async def prepare(self, kernel: Kernel, caller: Caller, wanted: OnMail) -> Callable[[Tx, str], None]:
        caller.require(mail.List.syscall)
        query = _query(kernel, wanted.filter)
        chosen = await kernel.db.read(lambda tx: accounts.chosen(tx, caller.owner.uid, query.account))
        ends = {it.id: (await accounts.ask(kernel, it, jobs.Poll(query, None), jobs.Polled)).cursor for it in chosen}

        def begin(tx: Tx, schedule_id: str) -> None:
            self.end(tx, schedule_id)
            rows = [(schedule_id, wanted.filter, dump(cursor), account_id) for account_id, cursor in ends.items()]
            tx.run_many("INSERT INTO mail_cursors SELECT ?, id, ?, ?, 0, 0 FROM remote_accounts WHERE id = ?", rows)
            set_timer(tx, TIMER, "", tx.now + _EVERY_MS)

        return begin

    def end(self, tx: Tx, schedule_id: str) -> None:
        tx.run("DELETE FROM mail_cursors WHERE schedule_id = ?", schedule_id)


def tick(tx: Tx, key: str) -> None:
    """The timer stops with the last watch."""
    if tx.value("SELECT 1 FROM mail_cursors LIMIT 1"):
        set_timer(tx, TIMER, key, tx.now + _EVERY_MS)
        tx.emit(Due())


async def poll_all(kernel: Kernel) -> None:
    async def in_turn(watches: list[_Watch]) -> None:  # so that they share one child and one connection
        for watch in watches:
            await _poll(kernel, watch)

    await asyncio.gather(*map(in_turn, (await kernel.db.read(_due_by_account)).values()))


def _query(kernel: Kernel, typed: str) -> mail_query.Query:
    return mail_query.parse(typed, moment(kernel.clock.now_ms()).date())


def _due_by_account(tx: Tx) -> dict[str, list[_Watch]]:
    due: dict[str, list[_Watch]] = {}
    sql = "SELECT schedule_id, account_id, filter, position, failures FROM mail_cursors WHERE retry_at <= ?"
    for schedule_id, account_id, *rest in tx.all(sql, tx.now):
        found, account = schedules.select_with_damage(tx, "id = ?", schedule_id)[0], remote.by_id(tx, account_id)
        if found and found[0].plan.enabled and account and not people.is_disabled(tx, account.owner_uid):
            due.setdefault(account_id, []).append(_Watch(found[0], account, *rest))
    return due


async def _poll(kernel: Kernel, watch: _Watch) -> None:
    waiting = await kernel.db.read(partial(triggers.waiting, schedule_id=watch.schedule.id))
    if waiting:  # in case its person was disabled when their turn came
        await kernel.db.write(partial(triggers.wake, schedule_id=watch.schedule.id))
    if waiting >= _MOST_WAITING:
        return
    try:
        job = jobs.Poll(_query(kernel, watch.filter), load(watch.cursor, jobs.Cursor))
        polled = await accounts.ask(kernel, watch.account, job, jobs.Polled)
    except SyscallError as error:
        await kernel.db.write(partial(_failed, watch, error.message))
        return
    if polled.cursor != job.cursor or watch.failures:
        await kernel.db.write(partial(_advance, watch, polled))


def _advance(watch: _Watch, polled: jobs.Polled, tx: Tx) -> None:
    is_still_ours = tx.run(
        "UPDATE mail_cursors SET position = ?, failures = 0"
        " WHERE schedule_id = ? AND account_id = ? AND filter = ? AND position = ?",
        dump(polled.cursor),
        watch.schedule.id,
        watch.account.id,
        watch.filter,
        watch.cursor,
    )
    notices.settle(tx, watch.account.owner_uid, watch.streak)
    for it in polled.matches if is_still_ours else ():
        text = f"From: {it.sender}\nSubject: {it.subject}\nDate: {it.date}"
        triggers.add(tx, watch.schedule.id, triggers.Trigger(it.id, text, accounts.source(watch.account)))


def _failed(watch: _Watch, message: str, tx: Tx) -> None:
    failures = watch.failures + 1
    retry_at = tx.now + min(_EVERY_MS << min(watch.failures, 10), _LONGEST_PAUSE_MS)
    sql = "UPDATE mail_cursors SET failures = ?, retry_at = ? WHERE schedule_id = ? AND account_id = ?"
    if tx.run(sql, failures, retry_at, watch.schedule.id, watch.account.id) and failures >= _TELL_AT_FAILURE:
        title, text = f"{watch.schedule.plan.name} cannot check mail", f"{message}\nIt keeps trying, and will catch up."
        notices.post(tx, watch.account.owner_uid, "failure", title, text, watch.schedule.id, streak=watch.streak)
