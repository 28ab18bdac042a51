from gsv.kernel.subsystem import Subsystem
from gsv.services.agent_app import conversations, inspection, slots
from gsv.services.agent_app.kind import AppKind
from gsv.services.agent_app.turns import TurnRecorder

SUBSYSTEM = Subsystem(
    tables=(conversations.table, inspection.table),
    extensions=(
        AppKind(),
        TurnRecorder(),
    ),
    pruners=(slots.prune,),
)
