from gsv.kernel.subsystem import Subsystem
from gsv.services.packages import add, confinement, run, syscalls
from gsv.services.packages.repos import http
from gsv.services.packages.repos import syscalls as repo_syscalls

SUBSYSTEM = Subsystem(
    tables=(add.table, syscalls.table, run.table, repo_syscalls.table),
    extensions=(confinement.Review(), confinement.PackageAccounts()),
    routes=http.routes,
)
