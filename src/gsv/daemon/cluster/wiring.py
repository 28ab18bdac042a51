from gsv.kernel.subsystem import Subsystem
from gsv.runtime.engine.temporal import fence

SUBSYSTEM = Subsystem(pruners=(fence.prune,))
