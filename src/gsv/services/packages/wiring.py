from gsv.kernel.subsystem import Subsystem
from gsv.services.packages import adding, confinement, running, syscalls
from gsv.services.packages.repos import http
from gsv.services.packages.repos import syscalls as repo_syscalls

SUBSYSTEM = Subsystem(
    tables=(adding.table, syscalls.table, running.table, repo_syscalls.table),
    extensions=(
        confinement.Review(),
        confinement.PackageAccounts(),
    ),
    routes=http.routes,
)
