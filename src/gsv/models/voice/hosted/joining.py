"""Joins the pieces of a long speech into one file without a codec library, which hosted voice does not need.

Files laid end to end are not enough: a player believes the first one's header, and stops where that one ends.
"""

import struct
import zlib
from collections.abc import Iterator

from gsv.models.voice.jobs import AudioFormat
from gsv.protocol.voice import audio_type

_MP3_KBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),  # MPEG-1
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_OGG_HEADER = struct.Struct("<4sxBqIIIB")  # magic, flags, position, stream, page number, checksum, segment count
_OGG_LAST = 4
# At 48 kHz, for each of the 32 configurations that an Opus packet can name (RFC 6716, section 3.1).
_OPUS_FRAME_SAMPLES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def join(parts: list[bytes], wanted: AudioFormat) -> bytes:
    """Raises ValueError for a damaged part."""
    joiners = {"audio/mpeg": _mp3, "audio/wav": _wav, "audio/ogg": _ogg_opus}
    joiner = None if wanted.is_bare_samples or len(parts) == 1 else joiners.get(audio_type(parts[0]) or "")
    try:
        return joiner(parts) if joiner else b"".join(parts)
    except (IndexError, struct.error) as error:
        raise ValueError("a part is cut short") from error


def _mp3(parts: list[bytes]) -> bytes:
    return b"".join(_without_length_frame(_without_tag(part)) for part in parts)


def _without_tag(mp3: bytes) -> bytes:
    if not mp3.startswith(b"ID3"):
        return mp3
    return mp3[10 + sum(byte << shift for byte, shift in zip(mp3[6:10], (21, 14, 7, 0), strict=True)) :]


def _without_length_frame(mp3: bytes) -> bytes:
    if b"Xing" not in mp3[:42] and b"Info" not in mp3[:42]:
        return mp3
    version = mp3[1] >> 3 & 3  # 3 is MPEG-1, 2 is MPEG-2 and 0 is MPEG-2.5
    sample_rate = (44_100, 48_000, 32_000)[mp3[2] >> 2 & 3] // (4, 4, 2, 1)[version]
    bit_rate = 1000 * _MP3_KBITS[version == 3][mp3[2] >> 4]
    return mp3[(144 if version == 3 else 72) * bit_rate // sample_rate + (mp3[2] >> 1 & 1) :]


def _wav(parts: list[bytes]) -> bytes:
    chunks = [dict(_riff_chunks(part)) for part in parts]
    if not all(b"fmt " in found and b"data" in found for found in chunks):
        raise ValueError("a part is not a WAV file")
    samples = b"".join(found[b"data"] for found in chunks)
    return _riff_chunk(b"RIFF", b"WAVE", _riff_chunk(b"fmt ", chunks[0][b"fmt "]), _riff_chunk(b"data", samples))


def _riff_chunks(wav: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 12
    while at + 8 <= len(wav):
        name, size = struct.unpack_from("<4sI", wav, at)
        if name == b"data" and size == 0:  # a server that streams does not know the size yet
            size = len(wav)
        yield name, wav[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def _riff_chunk(name: bytes, *content: bytes) -> bytes:
    size = sum(map(len, content))
    return b"".join([struct.pack("<4sI", name, size), *content, b"\0" * (size % 2)])  # `+` would hold the GIL


def _ogg_opus(parts: list[bytes]) -> bytes:
    """Joins the first part's two header packets and every part's sound, as pages of a single stream."""
    pages: list[tuple[int, int, bytes, bytes]] = []
    samples = 0
    for number, part in enumerate(parts):
        packet, packets_seen = b"", 0
        for flags, lengths, body in _ogg_pages(part):
            is_header, seen_before, at = packets_seen < 2, packets_seen, 0
            for length in lengths:
                packet, at = packet + body[at : at + length], at + length
                if length < 255:
                    samples += 0 if is_header else _opus_samples(packet)
                    packet, packets_seen = b"", packets_seen + 1
            if number == 0 or not is_header:
                pages.append((flags & ~_OGG_LAST, samples if packets_seen > seen_before else -1, lengths, body))
    pages[-1] = (pages[-1][0] | _OGG_LAST, *pages[-1][1:])
    return b"".join(_ogg_page(number, *page) for number, page in enumerate(pages))


def _ogg_pages(ogg: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    at = 0
    while at < len(ogg):
        magic, flags, *_, count = _OGG_HEADER.unpack_from(ogg, at)
        if magic != b"OggS":
            raise ValueError("a part is not an Ogg file")
        start = at + _OGG_HEADER.size + count
        lengths = ogg[start - count : start]
        at = start + sum(lengths)
        yield flags, lengths, ogg[start:at]


def _opus_samples(packet: bytes) -> int:
    frames = packet[1] & 63 if packet[0] & 3 == 3 else (1, 2, 2)[packet[0] & 3]
    return frames * _OPUS_FRAME_SAMPLES[packet[0] >> 3]


def _ogg_page(number: int, flags: int, position: int, lengths: bytes, body: bytes) -> bytes:
    page = _OGG_HEADER.pack(b"OggS", flags, position, 1, number, 0, len(lengths)) + lengths + body
    # Ogg's checksum is zlib's with the bits of each byte in the other order, and nothing inverted.
    checksum = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return page[:22] + checksum.to_bytes(4, "big").translate(_MIRRORED) + page[26:]
