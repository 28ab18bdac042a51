"""The header of an age file that is locked with a passphrase. It holds the key to the body."""

import hmac
import os
import re
from base64 import b64decode, b64encode
from typing import IO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from gsv.daemon.backup.age import payload
from gsv.protocol.errors import Invalid

MAGIC = b"age-encryption.org/v1\n"
OPENING = MAGIC + b"-> scrypt "
WORK_FACTOR = 18  # as the age program chooses: 256 MiB, for about a second
_MOST_WORK = 22
_HEADER = re.compile(rb"(%b(\S{22}) ([1-9][0-9]?)\n(\S{43})\n---) (\S{43})\n" % re.escape(OPENING))


def _encoded(data: bytes) -> bytes:
    return b64encode(data).rstrip(b"=")


def _wrapper(passphrase: bytes, salt: bytes, work_factor: int) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(Scrypt(b"age-encryption.org/v1/scrypt" + salt, 32, 2**work_factor, 8, 1).derive(passphrase))


def _mac(file_key: bytes, header: bytes) -> bytes:
    return _encoded(hmac.digest(payload.derive(file_key, b"", b"header"), header, "sha256"))


def write_header(file: IO[bytes], passphrase: bytes) -> bytes:
    """Returns the new file's key."""
    file_key, salt = os.urandom(payload.KEY_BYTES), os.urandom(16)
    wrapped = _wrapper(passphrase, salt, WORK_FACTOR).encrypt(bytes(12), file_key, None)
    header = b"%b%b %d\n%b\n---" % (OPENING, _encoded(salt), WORK_FACTOR, _encoded(wrapped))
    file.write(b"%b %b\n" % (header, _mac(file_key, header)))
    return file_key


def read_header(file: IO[bytes], passphrase: bytes) -> bytes:
    """Returns the file's key, and leaves the file at its body. Damage raises ValueError."""
    file.seek(0)
    if not (found := _HEADER.match(file.read(256))) or int(found[3]) > _MOST_WORK:
        raise ValueError("its age header is not valid")
    header, salt, work_factor, wrapped, mac = found.groups()
    try:
        wrapper = _wrapper(passphrase, b64decode(salt + b"=="), int(work_factor))
        file_key = wrapper.decrypt(bytes(12), b64decode(wrapped + b"="), None)
    except InvalidTag:
        raise Invalid("That passphrase does not open the backup. Try again, or use another copy.") from None
    if not hmac.compare_digest(mac, _mac(file_key, header)):
        raise ValueError("its age header has changed")
    file.seek(found.end())
    return file_key
