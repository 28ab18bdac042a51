from gsv.kernel.subsystem import Subsystem
from gsv.services.devices import copy, fs, registry, sessions, shell, syscalls, undo
from gsv.services.devices.connected import ConnectedDevices

SUBSYSTEM = Subsystem(
    tables=[part.table for part in (syscalls, fs, shell, copy, undo)],
    extensions=(sessions.EndWithRun(),),
    pruners=(sessions.prune,),
    cleanups=(registry.mark_offline_on,),
    start=lambda kernel, stack: stack.callback(kernel.provide(ConnectedDevices(kernel)).close),
)
