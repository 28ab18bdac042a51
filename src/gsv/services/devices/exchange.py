"""One call's exchange with one device. It outlasts a dropped link, but not a restart of the device."""

from functools import partial
from typing import Self, TypeVar

from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.protocol.calls import Call, Result
from gsv.protocol.catalog import covers
from gsv.protocol.errors import Invalid, Unavailable
from gsv.protocol.frames import Failure
from gsv.services.devices import registry
from gsv.services.devices.connected import ConnectedDevices
from gsv.services.devices.connection import DeviceConnection, LinkLost

R = TypeVar("R", bound=Result)

RECONNECT_S = 30  # how long a call that has acted waits for its device
_BLIP_S = 3  # how long a call that has not acted waits


class OutcomeUnknown(Unavailable):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}, so the outcome is unknown, and it was not run again. Check before you go on.")


class Exchange:
    def __init__(self, connected: ConnectedDevices, link: DeviceConnection) -> None:
        self._connected, self.link = connected, link
        self.device_id, self.hello = link.device_id, link.hello
        self.is_on_kernel_host = link.hello.hostname in connected.kernel_hosts

    @classmethod
    async def open(cls, kernel: Kernel, caller: Caller, device_id: str, syscall: str) -> Self:
        device = await kernel.db.read(partial(registry.find, caller=caller, device_id=device_id))
        link = await (connected := kernel.service(ConnectedDevices)).link_to(device_id)
        if link is None or link.owner != device.owner:
            remedy = (
                "Open this conversation in the app again" if device.pid else "Ask its owner to run `gsv device start`"
            )
            raise Unavailable(
                f"The device {device_id} is offline, so nothing was done. {remedy}, or use another target."
            )
        if not any(covers(pattern, syscall) for pattern in link.hello.implements):
            raise Invalid(f"The device {device_id} does not implement {syscall}. Use another target.")
        return cls(connected, link)

    @classmethod
    async def resume(cls, kernel: Kernel, device_id: str, instance: str) -> Self:
        connected = kernel.service(ConnectedDevices)
        return cls(connected, await _same_instance(connected, device_id, instance))

    def raise_if(self, failure: Failure | None) -> None:
        if failure:
            raise self.link.error(failure.code, failure.message)

    async def ask(self, request: Call[R]) -> R:
        """Sends a request that changes nothing."""
        try:
            return await self._persist(request, _BLIP_S)
        except OutcomeUnknown:
            raise Unavailable(
                f"The device {self.device_id} went offline before it answered. Try again later."
            ) from None

    async def act(self, request: Call[R]) -> R:
        """The device acts on a request once, however often it is sent."""
        return await self._persist(request, RECONNECT_S)

    async def _persist(self, request: Call[R], patience_s: float) -> R:
        for _ in range(5):  # a request that itself breaks the link must not be sent for ever
            try:
                return await self.link.call(request)
            except LinkLost:
                self.link = await _same_instance(self._connected, self.device_id, self.hello.instance, patience_s)
        raise OutcomeUnknown(f"The link to {self.device_id} kept dropping during this call")


async def _same_instance(
    connected: ConnectedDevices, device_id: str, instance: str, wait_s: float = RECONNECT_S
) -> DeviceConnection:
    if (link := await connected.link_to(device_id, wait_s)) is None:
        raise OutcomeUnknown(f"The device {device_id} went offline during this call")
    if link.hello.instance != instance:
        raise OutcomeUnknown(f"The device {device_id} restarted during this call")
    return link
