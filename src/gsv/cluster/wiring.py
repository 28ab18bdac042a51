from gsv.engine.temporal import fence
from gsv.kernel.subsystem import Subsystem

SUBSYSTEM = Subsystem(pruners=(fence.prune,))
