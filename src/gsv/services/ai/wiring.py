from gsv.kernel.subsystem import Subsystem
from gsv.services.ai import setup

SUBSYSTEM = Subsystem(tables=(setup.table,))
