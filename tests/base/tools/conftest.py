"""Every tool test runs on the native target, and on a device in another OS process."""

import msgspec
import pytest
from support.devices import DeviceProcess

from gsv.protocol import fs

HOME = "/home/user"


class OnDevice:
    """Sends the tools to the device, whose workspace stands in for the native home."""

    def __init__(self, person, workspace):
        self._person, self._workspace = person, workspace

    def put(self, path, data):
        self.call(fs.Put([fs.Upload(path, data=data.encode() if isinstance(data, str) else data)]))

    def call(self, request):
        match request:
            case fs.Put(files=uploads):
                for upload in uploads:
                    (path := self._workspace / upload.path).parent.mkdir(parents=True, exist_ok=True)
                    path.mkdir() if upload.kind == "dir" else path.write_bytes(upload.data)
                return None
            case fs.Get(paths=[path]):
                return fs.GetResult([fs.Content(path, (self._workspace / path).read_bytes(), "")])
            case fs.List():
                return {path: path.is_file() and path.read_bytes() for path in self._workspace.rglob("*")}
        if request.target == fs.NATIVE_TARGET:
            request.target = "box"
        result = self._person.call(request)
        renamed = msgspec.json.encode(result).replace(bytes(self._workspace), HOME.encode())
        return msgspec.json.decode(renamed, type=type(result))


@pytest.fixture(params=["native", "device"])
def me(request, me, tmp_path):
    if request.param == "native":
        yield me
    else:
        with DeviceProcess(me, "box", tmp_path / "work"):
            yield OnDevice(me, tmp_path / "work")
