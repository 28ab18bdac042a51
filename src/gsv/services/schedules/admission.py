"""Whether a job may start now. The launcher and the inspection both ask `Admission.decide`, so they agree."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from gsv.base.memory import Headroom, headroom
from gsv.kernel import accounts
from gsv.kernel.budget import ledger
from gsv.kernel.budget.budgets import Budget, Charge, account_budget, payer_of
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.store.transaction import Tx
from gsv.protocol.sched import Disposition, Memory, ReminderTarget
from gsv.services.schedules.schedules import Schedule

SlotKind = Literal["chat", "background"]  # each has its own slots, so chat never waits for background work


class Need(Struct, frozen=True):
    owner_uid: int
    slot_kind: SlotKind | None  # None needs no slot
    memory_bytes: int = 0
    claims: list[str] = []
    paying_uids: list[int] = []
    budgets: list[Budget] = []
    budget_stop: str | None = None

    @classmethod
    def of(cls, schedule: Schedule) -> "Need":
        plan, origin = schedule.plan, schedule.origin("message")
        slot_kind: SlotKind | None = (
            None if isinstance(plan.target, ReminderTarget) and not plan.check else "background"
        )
        if not schedule.calls_model:
            return cls(schedule.owner_uid, slot_kind, plan.memory_bytes, plan.claims)
        uids = list({schedule.owner_uid, schedule.author.uid, *origin.uids})
        return cls(
            schedule.owner_uid, slot_kind, plan.memory_bytes, plan.claims, uids, origin.budgets, schedule.budget_stop
        )


class Decision(Struct, frozen=True):
    disposition: Disposition
    reason: str

    @property
    def is_ready(self) -> bool:
        return self.disposition == "ready"


def _megabytes(count: int) -> str:
    return f"{count / 2**20:,.0f} MiB"


class Admission:
    """Decides what may start. An instance is valid for one transaction."""

    def __init__(self, tx: Tx) -> None:
        self._tx, self._settings = tx, Settings(tx)
        self.max_running = self._settings[keys.MAX_RUNNING]
        self._account_budgets: dict[int, Budget | None] = {}

    def decide(self, need: Need) -> Decision:
        for name in need.claims:
            if holder := self._claim_holder(need.owner_uid, name):
                return Decision("waiting_for_claim", f"{name} is claimed by the running job {holder}")
        if need.memory_bytes:
            now = self.memory()
            free = max(0, now.available_bytes - self._declared_against(need.owner_uid, now))
            if free < need.memory_bytes + now.reserve_bytes:
                wanted = f"{_megabytes(need.memory_bytes)} and a reserve of {_megabytes(now.reserve_bytes)}"
                return Decision("waiting_for_memory", f"it needs {wanted}, and {_megabytes(free)} is free")
        for budget in self.budgets(need):
            if self.fullness(budget) >= 1:  # with a little left, the check before its model call decides
                but = ", but for the share that is kept for chat" if budget.share < 1 else ""
                return Decision("waiting_for_budget", f"the daily budget of {budget.name} is spent{but}")
        if need.budget_stop and need.budget_stop == self.budget_terms(need):
            return Decision("waiting_for_budget", "a daily budget had no room for its last run, and is unchanged")
        if need.slot_kind and (reason := self._lack_of_slot(need.slot_kind, need.owner_uid)):
            return Decision("waiting_for_slot", reason)
        return Decision("ready", "nothing holds it back")

    def budget_terms(self, need: Need) -> str:
        """Changes when a new day begins or a limit is changed."""
        return repr([self.today(), *sorted(f"{each.payer} {each.usd} {each.tokens}" for each in self.budgets(need))])

    def running(self, slot_kind: SlotKind) -> int:
        return int(self._tx.value("SELECT COUNT(*) FROM slots WHERE lane = ? AND granted = 1", slot_kind))

    def memory(self) -> Memory:
        """What running jobs declared counts as taken, since they may not have used it yet."""
        declared = self._tx.value("SELECT COALESCE(SUM(memory_bytes), 0) FROM job_runs WHERE status = 'running'")
        host = self._headroom
        return Memory(
            host.available_bytes,
            host.total_bytes,
            host.cgroup_limit_bytes,
            self._settings[keys.MEMORY_RESERVE],
            declared,
        )

    def _declared_against(self, owner_uid: int, now: Memory) -> int:
        """A declaration costs nothing, so another person's counts only up to an even share."""
        rows = self._tx.all(
            "SELECT owner_uid, SUM(memory_bytes) FROM job_runs WHERE status = 'running' AND memory_bytes > 0"
            " GROUP BY owner_uid"
        )
        share = max(0, now.available_bytes - now.reserve_bytes) // len({owner_uid, *(uid for uid, _ in rows)})
        return sum(declared if uid == owner_uid else min(declared, share) for uid, declared in rows)

    @cached_property
    def _headroom(self) -> Headroom:
        return headroom()

    def _claim_holder(self, owner_uid: int, name: str) -> str | None:
        holder: str | None = self._tx.value(
            "SELECT schedules.name FROM claims JOIN job_runs ON serial = holder JOIN schedules ON id = schedule_id"
            " WHERE claims.owner_uid = ? AND claims.name = ?",
            *(owner_uid, name),
        )
        return holder

    def _lack_of_slot(self, slot_kind: SlotKind, owner_uid: int) -> str | None:
        """One slot is kept for each person who has none, up to half of them all."""
        if (free := self.max_running - self.running(slot_kind)) <= 0:
            return f"all {self.max_running} run slots (config/jobs/max_running) are in use"
        if free > self.max_running // 2:
            return None
        busy = self._tx.column("SELECT DISTINCT owner_uid FROM slots WHERE lane = ? AND granted = 1", slot_kind)
        people = self._tx.column("SELECT uid FROM accounts WHERE kind = 'human' AND uid != ?", accounts.ROOT_UID)
        if owner_uid in busy and free <= len({*people} - {*busy}):
            return f"the last of the {self.max_running} run slots (config/jobs/max_running) are kept for other people"
        return None

    def today(self) -> str:
        return ledger.today(self._tx, self._settings.server_zone())

    def budgets(self, need: Need) -> list[Budget]:
        every = filter(None, (*map(self._account_budget, need.paying_uids), *need.budgets))
        return [each.for_background() if each.payer == payer_of(need.owner_uid) else each for each in every]

    def spent(self, payer: str) -> Charge:
        return ledger.spent(self._tx, self.today(), payer)[0]

    def fullness(self, budget: Budget) -> float:
        return budget.fullness(self.spent(budget.payer))

    def _account_budget(self, uid: int) -> Budget | None:
        if uid not in self._account_budgets:
            account = accounts.find(self._tx, uid)
            self._account_budgets[uid] = account_budget(self._tx, account) if account else None
        return self._account_budgets[uid]
