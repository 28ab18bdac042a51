from collections.abc import Iterator

from gsv.base.commands.text import age
from gsv.kernel import targets
from gsv.kernel.caller import Caller
from gsv.kernel.store.transaction import Tx
from gsv.protocol.devices import DeviceInfo
from gsv.protocol.doctor import CONFINE_ANOTHER_WAY, Check


def devices(tx: Tx, caller: Caller) -> list[Check]:
    paired = targets.usable_by(tx, caller)
    if not paired:
        return [Check("devices", "ok", "None is paired.")]
    return [*_presence(paired), *_confinement(paired)]


def _presence(paired: list[DeviceInfo]) -> Iterator[Check]:
    if online := [device.device_id for device in paired if device.online]:
        yield Check("devices", "ok", f"Online: {', '.join(online)}.")
    for device in paired:
        if not device.online:  # a laptop may simply be asleep
            name = device.device_id
            remedy = f"On it, run `gsv device start --id {name}`, and see `gsv device logs`."
            remedy += f" If it is gone for good: `gsv device remove {name}`."
            yield Check("devices", "warning", f"{name} is offline, last seen {age(device.last_seen_at)} ago.", remedy)


def _confinement(paired: list[DeviceInfo]) -> Iterator[Check]:
    if confined := [device.device_id for device in paired if device.confinement == "landlock"]:
        yield Check("confinement", "ok", f"Landlock confines commands on {', '.join(confined)}.")
    for device in paired:
        if device.confinement == "unconfined":
            finding = f"Commands on {device.device_id} can do all that its OS user can."
            yield Check("confinement", "warning", finding, "Run it again without --unconfined.")
        elif device.confinement != "landlock":
            finding = f"{device.device_id} cannot confine its commands."
            yield Check("confinement", "warning", finding, CONFINE_ANOTHER_WAY)
