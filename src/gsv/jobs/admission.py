"""Whether a job may start now. The launcher and the inspection both ask `Admission.decide`, so they agree."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from gsv.jobs.memory import Headroom, headroom
from gsv.jobs.schedules import Schedule
from gsv.kernel import accounts
from gsv.kernel.budget import ledger
from gsv.kernel.budget.ledger import Budget
from gsv.kernel.budget.prices import NANO
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.protocol.sched import Disposition, Memory, ReminderTarget
from gsv.store.transaction import Tx

Lane = Literal["chat", "background"]  # each has its own slots, so chat never waits for background work


class Need(Struct, frozen=True):
    owner_uid: int
    lane: Lane | None  # None needs no slot
    memory_bytes: int = 0
    claims: list[str] = []
    paying_uids: list[int] = []
    budgets: list[Budget] = []
    budget_stop: str | None = None

    @classmethod
    def of(cls, schedule: Schedule) -> "Need":
        plan, origin = schedule.plan, schedule.origin("message")
        lane: Lane | None = None if isinstance(plan.target, ReminderTarget) and not plan.check else "background"
        if not schedule.calls_model:
            return cls(schedule.owner_uid, lane, plan.memory_bytes, plan.claims)
        uids = list({schedule.owner_uid, schedule.author.uid, *origin.uids})
        return cls(schedule.owner_uid, lane, plan.memory_bytes, plan.claims, uids, origin.budgets, schedule.budget_stop)


class Decision(Struct, frozen=True):
    disposition: Disposition
    reason: str

    @property
    def is_ready(self) -> bool:
        return self.disposition == "ready"


def _megabytes(count: int) -> str:
    return f"{count / 2**20:,.0f} MiB"


class Admission:
    """For one transaction."""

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
        for budget in self._budgets(need):
            if self._is_spent(budget):
                return Decision("waiting_for_budget", f"the daily budget of {budget.name} is spent")
        if need.budget_stop and need.budget_stop == self.budget_terms(need):
            return Decision("waiting_for_budget", "a daily budget had no room for its last run, and is unchanged")
        if need.lane and self.running(need.lane) >= self.max_running:
            return Decision(
                "waiting_for_slot", f"all {self.max_running} run slots (config/jobs/max_running) are in use"
            )
        return Decision("ready", "nothing holds it back")

    def budget_terms(self, need: Need) -> str:
        """Changes when a new day begins or a limit is changed."""
        return repr([self._today(), *sorted(f"{each.payer} {each.usd} {each.tokens}" for each in self._budgets(need))])

    def running(self, lane: Lane) -> int:
        return int(self._tx.value("SELECT COUNT(*) FROM slots WHERE lane = ? AND granted = 1", lane))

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

    def _today(self) -> str:
        return ledger.today(self._tx, self._settings.server_zone())

    def _budgets(self, need: Need) -> list[Budget]:
        return [budget for budget in (*map(self._account_budget, need.paying_uids), *need.budgets) if budget]

    def _account_budget(self, uid: int) -> Budget | None:
        if uid not in self._account_budgets:
            account = accounts.find(self._tx, uid)
            self._account_budgets[uid] = ledger.account_budget(self._tx, account) if account else None
        return self._account_budgets[uid]

    def _is_spent(self, budget: Budget) -> bool:
        """With a little left, the run starts, and the check before its model call decides."""
        used, _ = ledger.spent(self._tx, self._today(), budget.payer)
        pairs = ((used.nano_usd / NANO, budget.usd), (used.tokens, budget.tokens))
        return any(spent > 0 and limit is not None and spent >= limit for spent, limit in pairs)
