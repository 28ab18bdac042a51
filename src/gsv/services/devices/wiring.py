from gsv.kernel.subsystem import Subsystem
from gsv.services.devices import copying, file_calls, registry, sessions, shell_calls, syscalls, undoing
from gsv.services.devices.switchboard import Switchboard

SUBSYSTEM = Subsystem(
    tables=[part.table for part in (syscalls, file_calls, shell_calls, copying, undoing)],
    extensions=(sessions.EndWithRun(),),
    pruners=(sessions.prune,),
    cleanups=(registry.mark_offline_on,),
    start=lambda kernel, stack: stack.callback(kernel.provide(Switchboard(kernel)).close),
)
