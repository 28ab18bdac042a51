from gsv.kernel.subsystem import Subsystem
from gsv.services.hooks import syscalls

SUBSYSTEM = Subsystem(tables=(syscalls.table,))
