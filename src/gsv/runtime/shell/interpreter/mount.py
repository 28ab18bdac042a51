"""Presents `ScriptFiles` to bashkit, which takes filesystems only through version 1 of its C interface."""

import ctypes
import errno
import itertools
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, Structure, c_bool, c_int64, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

from bashkit import FileSystem

from gsv.base.tools.files import Stat
from gsv.runtime.shell.interpreter.files import DEVICE, ScriptFiles
from gsv.runtime.shell.interpreter.kernel_client import end_worker, os_error
from gsv.runtime.shell.messages import Disconnected, FileOperation


class _Buffer(Structure):
    _fields_ = (("address", c_void_p), ("length", c_size_t))


class _Error(Structure):
    _fields_ = (("kind", c_uint32), ("message", _Buffer))


class _Metadata(Structure):
    _fields_ = (
        ("kind", c_uint8),
        ("size", c_uint64),
        ("mode", c_uint32),
        ("modified_seconds", c_int64),
        ("modified_nanoseconds", c_uint32),
        ("created_seconds", c_int64),
        ("created_nanoseconds", c_uint32),
    )


class _Entry(Structure):
    _fields_ = (("name", _Buffer), ("metadata", _Metadata))


class _Handle(Structure):
    _fields_ = (
        ("version", c_uint32),
        ("instance", c_void_p),
        ("retain", c_void_p),
        ("release", c_void_p),
        ("methods", c_void_p),
    )


_CAPSULE_NAME = b"bashkit.FileSystem.v1"
_FILE_KINDS = {"file": 0, "dir": 1, "link": 2}
_SPECIAL_FILE = 3
_ERROR_KINDS = {
    errno.ENOENT: 1,
    errno.EEXIST: 2,
    errno.EACCES: 3,
    errno.EINVAL: 4,
    errno.EISDIR: 5,
    errno.ENOTDIR: 6,
    errno.ENOTEMPTY: 7,
}

_mounted: dict[int, ScriptFiles] = {}
_instances = itertools.count(1)
_lent: dict[int, object] = {}  # by address: memory that bashkit is still reading


def _address(pointer: Any) -> int:
    return c_void_p.from_buffer(pointer).value or 0


def _lend(data: bytes) -> _Buffer:
    # A copy, because equal short strings share an address and one may be freed while another is in use.
    copy = ctypes.create_string_buffer(data)
    _lent[ctypes.addressof(copy)] = copy
    return _Buffer(ctypes.addressof(copy), len(data))


def _metadata(stat: Stat) -> _Metadata:
    seconds, milliseconds = divmod(stat.modified_at, 1000)
    nanoseconds = milliseconds * 10**6
    return _Metadata(_FILE_KINDS[stat.kind], stat.size, stat.mode, seconds, nanoseconds, seconds, nanoseconds)


def _lend_entries(listing: list[tuple[str, Stat]]) -> _Buffer:
    names = [ctypes.create_string_buffer(name.encode()) for name, _ in listing]
    entries = (_Entry * max(1, len(listing)))()
    for index, (name, (_, stat)) in enumerate(zip(names, listing, strict=True)):
        entries[index] = _Entry(_Buffer(ctypes.addressof(name), len(name) - 1), _metadata(stat))
        if stat is DEVICE:  # so that `grep -r` passes it over
            entries[index].metadata.kind = _SPECIAL_FILE
    _lent[ctypes.addressof(entries)] = (entries, names)
    return _Buffer(ctypes.addressof(entries), len(listing))


def _bytes(buffer: _Buffer) -> bytes:
    return ctypes.string_at(buffer.address, buffer.length) if buffer.length else b""


_Conversion = tuple[Any, Callable[[Any], Any]]  # a C type, and the way from or to Python
_PATH: _Conversion = (_Buffer, lambda buffer: _bytes(buffer).decode(errors="replace"))
_DATA: _Conversion = (_Buffer, _bytes)
_FLAG: _Conversion = (c_bool, bool)
_MODE: _Conversion = (c_uint32, int)


def _method(function: Callable[..., Any], *parameters: _Conversion, result: _Conversion | None = None) -> Any:
    """The C form is (instance, parameters..., [result pointer], error pointer), returning 0 for success."""

    def call(instance: int, *arguments: Any) -> int:
        try:
            if instance not in _mounted:
                raise os_error(errno.ECANCELED)
            values = [convert(argument) for (_, convert), argument in zip(parameters, arguments, strict=False)]
            value = function(_mounted[instance], *values)
            if result is not None:
                arguments[-2][0] = result[1](value)
        except OSError as error:
            arguments[-1][0] = _Error(_ERROR_KINDS.get(error.errno or 0, 0), _lend(str(error.strerror).encode()))
            return 1
        except MemoryError:
            os.abort()
        except Disconnected:
            end_worker()
        except BaseException:  # noqa: BLE001 - if it escaped, bashkit would go on with an undefined result
            traceback.print_exc()
            os._exit(1)
        return 0

    result_pointers = [POINTER(result[0])] if result else []
    return CFUNCTYPE(c_uint32, c_void_p, *(kind for kind, _ in parameters), *result_pointers, POINTER(_Error))(call)


def _change(operation: FileOperation, argument: _Conversion) -> Any:
    return _method(lambda files, path, value: files.change(operation, path, value), _PATH, argument)


def _free(_instance: int, buffer: _Buffer) -> None:
    _lent.pop(buffer.address, None)


_FREE = CFUNCTYPE(None, c_void_p, _Buffer)(_free)
_UNCOUNTED = CFUNCTYPE(None, c_void_p)(lambda _instance: None)  # `mounted` decides how long an instance lives
_METHODS = (
    _method(ScriptFiles.read, _PATH, result=(_Buffer, _lend)),
    _method(ScriptFiles.write, _PATH, _DATA),
    _method(ScriptFiles.append, _PATH, _DATA),
    _change("mkdir", _FLAG),
    _change("remove", _FLAG),
    _method(ScriptFiles.lstat, _PATH, result=(_Metadata, _metadata)),  # bashkit follows links itself
    _method(ScriptFiles.listdir, _PATH, result=(_Buffer, _lend_entries)),
    _method(ScriptFiles.exists, _PATH, result=(c_bool, bool)),
    _change("rename", _PATH),
    _method(ScriptFiles.copy, _PATH, _PATH),
    _method(ScriptFiles.symlink, _PATH, _PATH),
    _method(ScriptFiles.readlink, _PATH, result=(_Buffer, lambda target: _lend(target.encode()))),
    _change("chmod", _MODE),
    _FREE,  # bytes
    _FREE,  # entries
)
_METHOD_TABLE = (c_void_p * len(_METHODS))(*map(_address, _METHODS))
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


@contextmanager
def mounted(files: ScriptFiles) -> Iterator[FileSystem]:
    instance = next(_instances)
    handle = _Handle(1, instance, _address(_UNCOUNTED), _address(_UNCOUNTED), ctypes.addressof(_METHOD_TABLE))
    _mounted[instance] = files
    try:
        yield FileSystem.from_capsule(_new_capsule(ctypes.addressof(handle), _CAPSULE_NAME, None))
    finally:
        del _mounted[instance]
