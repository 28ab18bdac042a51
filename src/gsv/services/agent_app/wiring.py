from gsv.kernel.subsystem import Subsystem
from gsv.services.agent_app import slots, syscalls
from gsv.services.agent_app.kind import AppKind
from gsv.services.agent_app.turns import TurnRecorder

SUBSYSTEM = Subsystem(tables=(syscalls.table,), extensions=(AppKind(), TurnRecorder()), pruners=(slots.prune,))
