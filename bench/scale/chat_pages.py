"""The chat's pages, with 10,000 chats and one of 100,000 messages."""

from functools import partial

from bench.scale import seeding, web
from bench.scale.figures import Figure, median_ms
from gsv.protocol import notices

_FETCHES = 20


def _cpu_ms(rig, action, times):
    """Returns the kernel's, which a busy machine changes less than it does the clock's."""
    before = sum(rig.kernel.cpu_times()[:2])
    for _ in range(times):
        action()
    return (sum(rig.kernel.cpu_times()[:2]) - before) * 1000 / times


def measure(rig):
    seeding.listed_chats(rig, 10_000)
    pid = seeding.conversation(rig, 100_000)
    for serial in range(100):
        rig.call(notices.Notify(seeding.text(serial)))
    fetch = partial(web.fetch, web.signed_in(rig))
    paths = {
        "chat of 100,000 messages": f"/chat/{pid}",
        "that chat at a search hit": f"/chat/{pid}?at=50000",
        "its update": f"/chat/{pid}?after=99998",
        "its changes": f"/chat/{pid}/changes",
        "new chat": "/chat/new",
        "10,000 chats": "/chat/all",
        "their last page": "/chat/all?offset=9950",
        "chat search, rare word": "/chat/search?q=word7777",
        "chat search, word in every title and message": f"/chat/search?q={seeding.EVERYWHERE}",
        "inbox": "/inbox",
    }
    for title, path in paths.items():
        yield Figure(f"Web page: {title}", median_ms(partial(fetch, rig.site + path)), limit=50)
        yield Figure("The kernel's CPU for it", _cpu_ms(rig, partial(fetch, rig.site + path), _FETCHES))
