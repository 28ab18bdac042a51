from gsv.kernel.subsystem import Subsystem
from gsv.services.schedules import clock_steps, dispatch, endings, firing, jobs, removal, schedules, slots, syscalls
from gsv.services.schedules.supervision import JobSupervisor

SUBSYSTEM = Subsystem(
    tables=(syscalls.table, jobs.table),
    extensions=(JobSupervisor(),),
    timers={
        schedules.TIMER: firing.fire,
        endings.TIMEOUT_TIMER: endings.time_out,
        slots.DISPATCH_TIMER: dispatch.dispatch,
    },
    pruners=(removal.prune,),
    singletons={"clock steps": clock_steps.follow_corrections},
)
