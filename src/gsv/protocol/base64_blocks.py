"""Base64 of recordings and images. It goes a block at a time, since one call on 25 MB would stop every thread."""

from binascii import a2b_base64, b2a_base64

_BLOCK_BYTES = 3 * 2**18
_BLOCK_CHARS = 4 * 2**18


def encode(data: bytes, prefix: str = "") -> str:
    blocks = (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))
    return b"".join([prefix.encode(), *(b2a_base64(block, newline=False) for block in blocks)]).decode()


def decode(text: str, start: int = 0) -> bytes:
    """Raises ValueError for anything but strict base64."""
    blocks = [
        a2b_base64(text[at : at + _BLOCK_CHARS], strict_mode=True) for at in range(start, len(text), _BLOCK_CHARS)
    ]
    if any(len(block) != _BLOCK_BYTES for block in blocks[:-1]):
        raise ValueError("Excess data after padding")
    return b"".join(blocks)
