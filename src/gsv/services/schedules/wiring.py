from gsv.kernel.subsystem import Subsystem
from gsv.services.schedules import (
    clock_steps,
    dispatch,
    editing,
    endings,
    firing,
    inspection,
    schedules,
    slots,
    syscalls,
)
from gsv.services.schedules.supervision import JobSupervisor

SUBSYSTEM = Subsystem(
    tables=(editing.table, syscalls.table, inspection.table),
    extensions=(JobSupervisor(),),
    timers={
        schedules.TIMER: firing.fire,
        endings.TIMEOUT_TIMER: endings.time_out,
        slots.DISPATCH_TIMER: dispatch.dispatch,
    },
    pruners=(editing.prune,),
    singletons={"clock steps": clock_steps.follow_corrections},
)
