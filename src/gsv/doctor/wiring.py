from gsv.doctor import syscalls
from gsv.kernel.subsystem import Subsystem

SUBSYSTEM = Subsystem(tables=(syscalls.table,))
