"""Carries requests to a device that has dialled another node, and its answers back."""

from collections.abc import Callable, Sequence

import msgspec

from gsv.kernel.events import Addressed
from gsv.kernel.kernel import Kernel
from gsv.protocol.frames import Response
from gsv.protocol.pieces import Values
from gsv.services.devices.connection import DeviceConnection
from gsv.services.devices.registry import Attachment


class ToDevice(Addressed):
    from_node: str
    device_id: str
    connection_id: str
    frame: bytes
    pieces: list[bytes]


class FromDevice(Addressed):
    device_id: str
    connection_id: str
    frame: bytes | None  # None if the connection has ended
    values: Values


class Relay:
    def __init__(self, kernel: Kernel, live_link: Callable[[str], DeviceConnection | None]) -> None:
        self._node_id, self._events, self._live_link = kernel.node_id, kernel.events, live_link
        kernel.events.subscribe_remote(ToDevice, self._pass_request)
        kernel.events.subscribe_remote(FromDevice, self._take_answer)

    def link(self, far: Attachment) -> DeviceConnection:
        def send(frame: bytes, pieces: Sequence[memoryview]) -> None:
            address = (far.node_id, self._node_id, far.device_id, far.connection_id)
            self._events.publish(ToDevice(*address, frame, list(map(bytes, pieces))))

        return DeviceConnection(far, send, lambda: None, asker=self._node_id)

    def _same_link(self, event: ToDevice | FromDevice) -> DeviceConnection | None:
        link = self._live_link(event.device_id)
        return link if link and link.connection_id == event.connection_id else None

    def _pass_request(self, event: ToDevice) -> None:
        asker, device_id, connection_id = event.from_node, event.device_id, event.connection_id

        def answer(response: Response | None, values: Values = ()) -> None:
            frame = msgspec.json.encode(response) if response else None
            self._events.publish(FromDevice(asker, device_id, connection_id, frame, values))

        if link := self._same_link(event):
            link.send_for(asker, event.frame, [memoryview(piece) for piece in event.pieces], answer)
        else:
            answer(None)

    def _take_answer(self, event: FromDevice) -> None:
        if link := self._same_link(event):
            if event.frame is None:
                link.drop()
            else:
                link.receive(msgspec.json.decode(event.frame, type=Response), event.values)
