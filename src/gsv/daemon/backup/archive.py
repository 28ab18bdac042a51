"""The backup file, which is the same for both stores.

It is a ZIP of `manifest.json`, `home/FILE` and `tables/NAME`. A table is MessagePack rows, each after its length.
"""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

import msgspec
from msgspec import Struct

from gsv import __version__
from gsv.base.clock import Clock
from gsv.base.home import Home
from gsv.daemon.backup import home_files
from gsv.kernel.store.bulk.copying import Contents, Source, copy, count_rows, differing_tables
from gsv.kernel.store.bulk.layout import Table
from gsv.kernel.store.migrations import refuse_newer
from gsv.kernel.store.transaction import Row
from gsv.protocol.backup import Copied
from gsv.protocol.errors import Invalid

_MANIFEST = "manifest.json"
_LENGTH_BYTES = 4
_BUFFER_BYTES = 2**18
# zipfile has no one error for damage: a changed byte can also pose as encryption, a name or an offset.
_DAMAGE = (zipfile.BadZipFile, zlib.error, msgspec.DecodeError, EOFError, KeyError, OSError, RuntimeError, ValueError)


class _Version(Struct):
    """The part of the manifest that no release changes."""

    format: int


class Manifest(_Version):
    release: str
    created_at: int
    tables: Contents
    files: dict[str, str]  # the SHA-256 of each, by its name in GSV_HOME


def digest_of(file: IO[bytes]) -> str:
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()


class _TableWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def fill(self, table: Table, rows: Iterable[Row], last_serial: int) -> None:
        with self._archive.open(f"tables/{table.name}", "w", force_zip64=True) as member:
            for row in rows:
                packed = msgspec.msgpack.encode(row)
                member.write(len(packed).to_bytes(_LENGTH_BYTES) + packed)


def write(target: IO[bytes], source: Source, home: Home) -> None:
    created_at, files = Clock().now_ms(), {}
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in home_files.carried(home):
            with (
                (home.directory / name).open("rb") as file,
                archive.open(f"home/{name}", "w", force_zip64=True) as kept,
            ):
                digest = hashlib.sha256()
                while chunk := file.read(_BUFFER_BYTES):
                    digest.update(chunk)
                    kept.write(chunk)
            files[name] = digest.hexdigest()
        manifest = Manifest(source.format, __version__, created_at, copy(source, _TableWriter(archive)), files)
        archive.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))


class Backup:
    """One that was read to its end and found whole."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._path = path
        with naming_damage(path):
            self._archive = zipfile.ZipFile(file)
            text = self._archive.read(_MANIFEST)
            self.format = msgspec.json.decode(text, type=_Version).format
            refuse_newer(self.format, path)
            self.manifest = msgspec.json.decode(text, type=Manifest)
            if wrong := differing_tables(self, self.manifest.tables) + self._differing_files():
                raise ValueError(f"{', '.join(wrong)} changed since it was written")

    def rows(self, table: Table) -> Iterator[Row]:
        with naming_damage(self._path), self._archive.open(f"tables/{table.name}") as member:
            while length := member.read(_LENGTH_BYTES):
                yield msgspec.msgpack.decode(member.read(int.from_bytes(length)), type=tuple)

    def last_serial(self, table: Table) -> int:
        return self.manifest.tables[table.name].last_serial

    def extract(self, name: str, target: Path) -> None:
        with self._archive.open(f"home/{name}") as member, target.open("wb") as file:
            shutil.copyfileobj(member, file)

    def described(self) -> Copied:
        manifest = self.manifest
        return Copied(
            str(self._path), manifest.created_at, self.format, count_rows(manifest.tables), len(manifest.files)
        )

    def _differing_files(self) -> list[str]:
        files = self.manifest.files
        return [name for name, digest in files.items() if digest_of(self._archive.open(f"home/{name}")) != digest]


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Invalid(
            f"{path} is not a whole gsv backup ({error}). It may be cut short or damaged: use another copy."
        ) from error
