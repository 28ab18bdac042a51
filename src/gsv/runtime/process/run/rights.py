"""The caller that a process acts as."""

from functools import partial

from gsv.kernel import accounts
from gsv.kernel.caller import Acting, Caller
from gsv.kernel.config.settings import Settings
from gsv.kernel.store.transaction import Tx
from gsv.runtime.process.prompt import profiles
from gsv.runtime.process.run import kinds
from gsv.runtime.process.state import journal
from gsv.runtime.process.state.inbox import Origin
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor


def caller_for(tx: Tx, process: Process, run_id: str, conversation_id: str, origin: Origin | None = None) -> Caller:
    """The caller is bound by its own account and profile, and by those of every ancestor."""
    setup, owner = process.setup, accounts.get(tx, process.owner_uid)
    bound = {uid: accounts.get(tx, uid) for uid in dict.fromkeys(each.uid for each in setup.bounds)}
    policies = [Settings(tx, account).policy((account.home, owner.home)) for account in bound.values()]
    own_kinds = {kind.name: kind for kind in kinds.of(tx, process)}
    for kind in own_kinds.values():
        policies = kind.policies(tx, process, policies)
    loaded = (
        profiles.load(tx, each.profile, bound[each.uid], owner)
        for each in setup.bounds
        if each.profile not in own_kinds
    )
    policies += [profile.policy for profile in loaded if profile.policy]
    acting = Acting(
        process.pid,
        run_id,
        conversation_id,
        setup.interactive and not (origin and origin.unattended),
        setup.mounts,
        partial(_record_intent, process),
        origin.schedule_id if origin else None,
        can_poll=origin is not None and origin.purpose != "script",
        has_terms=setup.mounts is not None
        and any(each.has_terms(tx, bound[process.uid]) for each in tx.extensions.of(Supervisor)),
    )
    capabilities = tuple(account.capabilities for account in bound.values())
    return Caller(bound[process.uid], owner, setup.cwd, capabilities, tuple(policies), acting)


def _record_intent(process: Process, tx: Tx, intent: str) -> None:
    journal.set_intent(tx, process, intent)
