import hashlib
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import pyrage

from gsv.protocol.errors import Invalid


def parse(text: str) -> Any:
    kind = pyrage.ssh if text.startswith("ssh-") else pyrage.x25519
    try:
        return kind.Recipient.from_str(text.strip())
    except pyrage.RecipientError:  # it is not quoted, since it may be the secret half
        raise Invalid("A recipient is a public key that begins with age1, ssh-ed25519 or ssh-rsa.") from None


def identities_in(path: Path) -> list[Any]:
    data = path.read_bytes()
    try:
        if data.startswith(b"-----BEGIN"):
            return [pyrage.ssh.Identity.from_buffer(data)]
        lines = (line.strip() for line in data.decode(errors="replace").splitlines())
        return [pyrage.x25519.Identity.from_str(line) for line in lines if line and not line.startswith("#")]
    except pyrage.IdentityError:
        raise Invalid(f"{path} is neither a file from `age-keygen` nor an SSH key without a passphrase.") from None


def encrypt(plain: IO[bytes], file: IO[bytes], recipients: list[Any]) -> None:
    """One more key, which is never stored, lets it read the result back without the recipient's secret."""
    own, expected, found = pyrage.x25519.Identity.generate(), hashlib.sha256(), hashlib.sha256()

    def read(count: int) -> bytes:
        expected.update(data := plain.read(count))
        return data

    def compare(data: bytes) -> int:
        found.update(data)
        return len(data)

    plain.seek(0)
    try:
        pyrage.encrypt_io(SimpleNamespace(read=read), file, [*recipients, own.to_public()])
        file.seek(0)
        pyrage.decrypt_io(file, SimpleNamespace(write=compare, flush=lambda: None), [own])
    except (pyrage.EncryptError, pyrage.DecryptError) as error:
        raise OSError(str(error)) from error
    if found.digest() != expected.digest():
        raise OSError("it read back differently")


def decrypt(file: IO[bytes], identities: list[Any], plain: IO[bytes]) -> None:
    file.seek(0)
    try:
        pyrage.decrypt_io(file, plain, identities)
    except pyrage.DecryptError as error:
        raise Invalid(f"That identity does not open the backup ({error}). Try another key, or another copy.") from error
