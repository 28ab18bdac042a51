"""Writing and opening a backup's file, plain or encrypted."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from gsv.daemon.backup.age import passphrase, payload, recipients
from gsv.daemon.backup.archive import Backup, naming_damage
from gsv.protocol.backup import Copied, Key, Lock
from gsv.protocol.errors import Invalid, NotFound, Unauthenticated

_ARMOR = b"-----BEGIN AGE ENCRYPTED FILE-----"


def write_and_verify(file: IO[bytes], path: Path, lock: Lock | None, fill: Callable[[IO[bytes]], None]) -> Copied:
    """`file` is going to be `path`."""
    if lock is None:
        fill(file)
        return Backup(file, path).described()
    if lock.passphrase:
        payload.write(file, passphrase.write_header(file, lock.passphrase), fill)
        with naming_damage(path):
            return Backup(payload.reader(file, passphrase.read_header(file, lock.passphrase)), path).described()
    if not (keys := [recipients.parse(text) for text in lock.recipients]):
        raise Invalid("The passphrase is empty, so nothing was saved. Give one, or a recipient.")
    with payload.spooled(path.parent, fill) as plain:
        saved = Backup(plain, path).described()
        recipients.encrypt(plain, file, keys)
    return saved


@contextmanager
def verified(path: Path, key: Key | None, spool_folder: Path | None = None) -> Iterator[Backup]:
    if not path.is_file():
        raise NotFound(f"There is no file {path}. Name one that `gsv backup` made.")
    identities = recipients.identities_in(Path(key.identity)) if key and key.identity else None
    with path.open("rb") as stored, ExitStack() as spools:
        file: IO[bytes] = stored
        with naming_damage(path):
            if _begins(file, _ARMOR):
                file = spools.enter_context(payload.spooled(spool_folder, partial(_remove_armor, file)))
            if _begins(file, passphrase.OPENING):
                if key is None or key.passphrase is None:
                    raise Unauthenticated(f"{path} is encrypted with a passphrase. Add --passphrase.")
                file = payload.reader(file, passphrase.read_header(file, key.passphrase))
            elif _begins(file, passphrase.MAGIC):
                if identities is None:
                    raise Invalid(f"{path} is encrypted to a key. Name the key's file with --identity.")
                file = spools.enter_context(
                    payload.spooled(spool_folder, partial(recipients.decrypt, file, identities))
                )
            elif key:  # or a file that was swapped for a plain one would pass as the holder's own
                raise Invalid(f"{path} is not encrypted. If you expect that, leave out --passphrase and --identity.")
        yield Backup(file, path)


def _begins(file: IO[bytes], opening: bytes) -> bool:
    file.seek(0)
    return file.read(len(opening)) == opening


def _remove_armor(file: IO[bytes], binary: IO[bytes]) -> None:
    file.seek(0)
    for line in file:
        if not line.startswith(b"-----"):
            binary.write(b64decode(line))
