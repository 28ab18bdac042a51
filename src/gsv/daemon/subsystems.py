"""Every subsystem, in the order in which they start and in which their extensions are asked."""

from gsv.admin import wiring as people
from gsv.api import wiring as api
from gsv.apps import wiring as agent_app
from gsv.channels import wiring as channels
from gsv.cluster import wiring as cluster
from gsv.devices import wiring as devices
from gsv.doctor import wiring as doctor
from gsv.fs import wiring as fs
from gsv.jobs import wiring as schedules
from gsv.kernel import wiring as kernel
from gsv.kernel.table import Table
from gsv.knowledge import wiring as knowledge
from gsv.mcp import wiring as mcp
from gsv.net import wiring as net
from gsv.packages import wiring as packages
from gsv.process import wiring as process
from gsv.shell import wiring as shell
from gsv.speech import wiring as voice
from gsv.telemetry import wiring as telemetry
from gsv.web import wiring as console

SUBSYSTEMS = [
    kernel.SUBSYSTEM,
    fs.SUBSYSTEM,
    shell.SUBSYSTEM,
    process.SUBSYSTEM,
    people.SUBSYSTEM,  # before the schedules, so that a disabled person's process is given no slot
    schedules.SUBSYSTEM,
    devices.SUBSYSTEM,
    packages.SUBSYSTEM,
    mcp.SUBSYSTEM,
    net.SUBSYSTEM,
    knowledge.SUBSYSTEM,
    voice.SUBSYSTEM,
    agent_app.SUBSYSTEM,
    channels.SUBSYSTEM,
    api.SUBSYSTEM,
    telemetry.SUBSYSTEM,
    doctor.SUBSYSTEM,
    cluster.SUBSYSTEM,
    console.SUBSYSTEM,  # last, since it serves every path that no other has taken
]
SYSCALLS = Table(*(table for subsystem in SUBSYSTEMS for table in subsystem.tables))
