from gsv.jobs import clock_steps, dispatch, editing, endings, firing, inspection, schedules, slots, syscalls
from gsv.jobs.supervision import JobSupervisor
from gsv.kernel.subsystem import Subsystem
from gsv.process.state import supervisors

supervisors.ALL.append(JobSupervisor())

SUBSYSTEM = Subsystem(
    tables=(editing.table, syscalls.table, inspection.table),
    timers={
        schedules.TIMER: firing.fire,
        endings.TIMEOUT_TIMER: endings.time_out,
        slots.DISPATCH_TIMER: dispatch.dispatch,
    },
    pruners=(editing.prune,),
    duties={"clock steps": clock_steps.follow_corrections},
)
