"""What this machine is and has. It only reads, and claims no pin, bus or port."""

import os
import platform
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from gsv.base.memory import headroom

_MOST_LISTED = 32
_DEVICE_NODES = {
    "gpioChips": ("gpiochip*",),
    "i2c": ("i2c-*",),
    "spi": ("spidev*",),
    "serial": ("ttyUSB*", "ttyACM*", "ttyAMA*", "cu.*"),
    "cameras": ("video*",),
    "framebuffers": ("fb[0-9]*",),
}


def survey() -> dict[str, Any]:
    memory, swap, system = headroom(), psutil.swap_memory(), os.uname()
    return {
        "os": {
            "name": _system_name(),
            "kernel": f"{system.sysname} {system.release}",
            "hostname": system.nodename,
            "board": _text(Path("/proc/device-tree/model")) or _text(Path("/sys/class/dmi/id/product_name")),
            "uptimeSeconds": int(time.time() - psutil.boot_time()),
        },
        "cpu": {"architecture": system.machine, "cores": os.cpu_count(), "load": os.getloadavg()},
        "memory": {
            "availableBytes": memory.available_bytes,
            "totalBytes": memory.total_bytes,
            "cgroupLimitBytes": memory.cgroup_limit_bytes,
            "swapFreeBytes": swap.free,
            "swapTotalBytes": swap.total,
        },
        "disks": _disks()[:_MOST_LISTED],
        "network": _network()[:_MOST_LISTED],
        "sensors": _sensors(),
        "hardware": _hardware(),
    }


def _text(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text(errors="replace").strip("\0\n ")
    return None


def _system_name() -> str:
    with suppress(OSError):
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    return platform.platform(terse=True)


def _disks() -> list[dict[str, Any]]:
    mounts = {each.mountpoint: each.fstype for each in psutil.disk_partitions() if each.fstype != "squashfs"}
    disks = []
    for mount in dict.fromkeys(["/", *mounts]):  # in a container, the root is no partition
        with suppress(OSError):
            if Path(mount).is_dir():
                usage = psutil.disk_usage(mount)
                sizes = {"freeBytes": usage.free, "totalBytes": usage.total}
                disks.append({"mount": mount, "type": mounts.get(mount), **sizes})
    return disks


def _network() -> list[dict[str, Any]]:
    states = psutil.net_if_stats()
    return [
        {
            "name": name,
            "up": name in states and states[name].isup,
            "addresses": [each.address for each in addresses if each.family in (socket.AF_INET, socket.AF_INET6)],
        }
        for name, addresses in psutil.net_if_addrs().items()
    ]


def _sensors() -> dict[str, Any]:
    sensors: dict[str, Any] = {}
    for name, reader in (("celsius", "sensors_temperatures"), ("fanRpm", "sensors_fans")):
        chips: dict[str, list[Any]] = getattr(psutil, reader, dict)()  # macOS has neither
        readings = [(f"{chip} {each.label or n}", each.current) for chip in chips for n, each in enumerate(chips[chip])]
        sensors[name] = dict(readings[:_MOST_LISTED])
    sensors["battery"] = None
    with suppress(FileNotFoundError):  # a Linux that has no power supply class
        if battery := psutil.sensors_battery():
            sensors["battery"] = {"percent": round(battery.percent), "plugged": battery.power_plugged}
    return sensors


def _hardware() -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {
        kind: sorted(str(node) for pattern in patterns for node in Path("/dev").glob(pattern))
        for kind, patterns in _DEVICE_NODES.items()
    }
    found["usb"] = [_text(file) for file in sorted(Path("/sys/bus/usb/devices").glob("*/product"))]
    found["displays"] = [
        {"name": file.parent.name, "mode": (_text(file.with_name("modes")) or "").partition("\n")[0]}
        for file in sorted(Path("/sys/class/drm").glob("*/status"))
        if _text(file) == "connected"
    ]
    return {kind: items[:_MOST_LISTED] for kind, items in found.items()}
