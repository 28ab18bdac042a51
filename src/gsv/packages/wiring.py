from gsv.kernel.subsystem import Subsystem
from gsv.knowledge import skill_sources
from gsv.net import secrets
from gsv.packages import adding, confinement, running, syscalls
from gsv.packages.repos import http
from gsv.packages.repos import syscalls as repo_syscalls
from gsv.process.prompt import profiles
from gsv.process.state import spawning

profiles.SEALS[confinement.REVIEW_SEAL] = confinement.REVIEW_POLICY
spawning.KEEPERS.append(confinement.PackageKeeper())
secrets.LIMITS.append(confinement.declared_secrets)
skill_sources.SOURCES.append(confinement.skill_folders)

SUBSYSTEM = Subsystem(tables=(adding.table, syscalls.table, running.table, repo_syscalls.table), routes=http.routes)
