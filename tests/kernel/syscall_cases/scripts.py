from gsv.protocol.scripts import Save
from gsv.protocol.shell import Status

SWEEPING = {"shell.save": lambda v: Save(), "shell.status": lambda v: Status()}
