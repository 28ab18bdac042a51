"""A model's failure as a run's ending, with a remedy for whoever may change the setting behind it."""

from gsv.kernel import accounts
from gsv.kernel.config import keys
from gsv.kernel.config.settings import SYSTEM, Settings, full_name
from gsv.kernel.store.transaction import Tx
from gsv.models.errors import ModelError
from gsv.protocol.remedies import Place, Remedy
from gsv.runtime.process.state import outcomes
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process


def ending(tx: Tx, process: Process, error: ModelError) -> Ending:
    settings = Settings(tx, accounts.get(tx, process.uid))
    chosen = settings.setting(keys.ENDPOINT) or settings.setting(keys.PROVIDER)
    scope = chosen.scope if chosen else SYSTEM
    command = f"`gsv config set {full_name(scope, 'ai/KEY')} VALUE`"
    if scope == SYSTEM and not accounts.get(tx, process.owner_uid).admin:
        command = f"an administrator can, with {command}"
    text = f"{error.advice} ({command})".lstrip()
    if error.kind in ("timeout", "unavailable", "overflow", "attachment"):  # anybody can mend these, with no setting
        remedy = Remedy(text, error.plain_advice)
    else:
        place: Place = "model" if scope in (SYSTEM, process.owner_uid) else "agents"
        remedy = Remedy(text, error.plain_advice, place, admin_only=scope == SYSTEM)
    return outcomes.failure(error.kind, error.cause, remedy)
