"""UTF-8 of long texts. It goes a block at a time, since one call on 20 MB would stop every thread."""

from codecs import getincrementaldecoder

_BLOCK = 2**20


def encode(text: str) -> bytes:
    if len(text) <= _BLOCK:
        return text.encode()
    return b"".join([text[start : start + _BLOCK].encode() for start in range(0, len(text), _BLOCK)])


def decode(data: bytes) -> str:
    decoder, text = getincrementaldecoder("utf-8")(), ""
    for start in range(0, len(data), _BLOCK):
        text += decoder.decode(data[start : start + _BLOCK])  # grows in place; a join would copy it all with the GIL
    decoder.decode(b"", final=True)
    return text
