from gsv.apps import conversations, inspection, slots
from gsv.apps.kind import AppKind
from gsv.apps.turns import TurnRecorder
from gsv.kernel.subsystem import Subsystem

SUBSYSTEM = Subsystem(
    tables=(conversations.table, inspection.table),
    extensions=(
        AppKind(),
        TurnRecorder(),
    ),
    pruners=(slots.prune,),
)
