"""Which of a conversation's pictures the model sees, and the scaled copies. History keeps the originals."""

import asyncio
import hashlib
from collections import Counter, OrderedDict, deque
from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from gsv.base import pictures
from gsv.base.pictures import Copy
from gsv.kernel.kernel import Kernel
from gsv.kernel.offload import offload
from gsv.kernel.store import lanes
from gsv.models.messages import AssistantMessage, Image
from gsv.runtime.fs.large_files import WorkerSlots
from gsv.runtime.process.state import stored_pictures
from gsv.runtime.process.state.journal import Entry

MOST_SHOWN = 20
_KEPT_AFTER_A_DROP = 10  # a drop spoils the provider's cache, so several go at once
_CACHED_CHARS = 64 * 2**20  # a copy that has two keys counts twice
_ENTRY_CHARS = 1000  # what a cached answer counts as, beyond its picture
_BLOCK_CHARS = 2**20


def images_of(entry: Entry) -> tuple[Image, ...]:
    return () if isinstance(entry.message, AssistantMessage) else entry.message.images


def crowded_out(entries: Sequence[Entry], set_aside: Collection[int]) -> Counter[int]:
    """Counts, by entry, the oldest pictures. Those that the model has yet to see go only if they must."""
    shown: deque[int] = deque()  # each picture's entry
    dropped: Counter[int] = Counter()
    answered = 0
    for entry in entries:
        if isinstance(entry.message, AssistantMessage):
            answered = entry.id
        elif entry.message.images and entry.id not in set_aside:
            shown += [entry.id] * len(entry.message.images)
            if len(shown) > MOST_SHOWN:
                while len(shown) > (_KEPT_AFTER_A_DROP if shown[0] < answered else MOST_SHOWN) and shown[0] != entry.id:
                    dropped[shown.popleft()] += 1
    return dropped


async def as_shown(kernel: Kernel, entry: Entry, set_aside: Collection[int], crowded: Counter[int]) -> Entry:
    """Returns the entry with a copy or a note in place of each picture."""
    assert not isinstance(entry.message, AssistantMessage)
    images, notes, total = [], [], len(entry.message.images)
    if entry.id in set_aside:
        it = "it" if total == 1 else "them"
        notes.append(f"[{_were_set_aside(total, total)}, because the provider refused {it}. You cannot see {it}.]")
    else:
        if gone := crowded[entry.id]:
            notes.append(f"[{_were_set_aside(gone, total)} for newer ones. Read shows an image again if it is a file.]")
        for copy in await asyncio.gather(*(_copy(kernel, image) for image in entry.message.images[gone:])):
            if copy.problem:
                notes.append(f"[An image here cannot be shown: {copy.problem}.]")
            else:
                images.append(Image(copy.mime_type, copy.base64))
    text = "\n".join([entry.message.text, *notes])
    return replace(entry, message=replace(entry.message, text=text, images=tuple(images)))


def _were_set_aside(count: int, total: int) -> str:
    if count == total:
        return "An image here was set aside" if count == 1 else f"The {count} images here were set aside"
    if count == 1:
        return f"The first of the {total} images here was set aside"
    return f"The first {count} of the {total} images here were set aside"


class Copies(OrderedDict[str, Copy]):
    """The copies last used, by the original's reference and digest, so that each turn does not make them again."""

    chars = 0

    def recall(self, key: str) -> Copy | None:
        if key in self:
            self.move_to_end(key)
        return self.get(key)

    def add(self, key: str, copy: Copy) -> None:
        if key not in self:
            self[key] = copy
            self.chars += len(copy.base64) + _ENTRY_CHARS
        while self.chars > _CACHED_CHARS:
            self.chars -= len(self.popitem(last=False)[1].base64) + _ENTRY_CHARS


async def _copy(kernel: Kernel, image: Image) -> Copy:
    copies = kernel.service(Copies)
    if known := copies.recall(image.ref):
        return known
    async with kernel.service(WorkerSlots).taken(lanes.current()):  # only so many originals are in memory at once
        original = await kernel.db.read(partial(stored_pictures.loaded, image=image)) if image.ref else image
        digest = await asyncio.to_thread(_digest, original)
        copy = copies.recall(digest) or await _made(original)
    copies.add(digest, copy)
    if image.ref:
        copies.add(image.ref, copy)
    return copy


async def _made(image: Image) -> Copy:
    try:
        async with asyncio.timeout(pictures.MAX_SECONDS):
            return await offload(pictures.copy_within_limits, image.mime_type, image.base64)
    except (TimeoutError, RuntimeError):  # the child met a limit, or its decoder crashed
        return Copy(problem="its file is damaged, or takes too much time or memory to open")


def _digest(image: Image) -> str:
    digest = hashlib.sha256(image.mime_type.encode())
    for start in range(0, len(image.base64), _BLOCK_CHARS):
        digest.update(image.base64[start : start + _BLOCK_CHARS].encode())
    return digest.hexdigest()
