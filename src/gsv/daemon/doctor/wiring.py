from gsv.daemon.doctor import syscalls
from gsv.kernel.subsystem import Subsystem

SUBSYSTEM = Subsystem(tables=(syscalls.table,))
