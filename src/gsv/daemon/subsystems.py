"""Every subsystem, in the order in which they start and in which their extensions are asked."""

from gsv.daemon.cluster import wiring as cluster
from gsv.daemon.doctor import wiring as doctor
from gsv.daemon.telemetry import wiring as telemetry
from gsv.kernel import wiring as kernel
from gsv.kernel.table import Table
from gsv.runtime.fs import wiring as fs
from gsv.runtime.process import wiring as process
from gsv.runtime.shell import wiring as shell
from gsv.server.api import wiring as api
from gsv.server.channels import wiring as channels
from gsv.server.console import wiring as console
from gsv.services.agent_app import wiring as agent_app
from gsv.services.ai import wiring as ai
from gsv.services.devices import wiring as devices
from gsv.services.hooks import wiring as hooks
from gsv.services.knowledge import wiring as knowledge
from gsv.services.mcp import wiring as mcp
from gsv.services.net import wiring as net
from gsv.services.packages import wiring as packages
from gsv.services.people import wiring as people
from gsv.services.schedules import wiring as schedules
from gsv.services.voice import wiring as voice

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
    ai.SUBSYSTEM,
    voice.SUBSYSTEM,
    agent_app.SUBSYSTEM,
    hooks.SUBSYSTEM,
    channels.SUBSYSTEM,
    api.SUBSYSTEM,
    telemetry.SUBSYSTEM,
    doctor.SUBSYSTEM,
    cluster.SUBSYSTEM,
    console.SUBSYSTEM,
]
SYSCALLS = Table(*(table for subsystem in SUBSYSTEMS for table in subsystem.tables))
