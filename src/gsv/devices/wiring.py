from gsv.devices import copying, file_calls, registry, sessions, shell_calls, syscalls, undoing
from gsv.devices.switchboard import Switchboard
from gsv.fs.live import sys
from gsv.kernel.subsystem import Subsystem
from gsv.process.prompt import extensions, targets
from gsv.process.state import supervisors

supervisors.ALL.append(sessions.EndWithRun())
sys.FOLDERS["devices"] = syscalls.as_files
targets.SOURCES.append(registry.of_process)
extensions.VARIABLES["devices"] = lambda tx, reader: targets.Targets(tx, reader.owner.uid, reader.process).for_context()

SUBSYSTEM = Subsystem(
    tables=[part.table for part in (syscalls, file_calls, shell_calls, copying, undoing)],
    pruners=(sessions.prune,),
    clear_ups=(registry.mark_offline_on,),
    start=lambda kernel, stack: stack.callback(kernel.provide(Switchboard(kernel)).close),
)
