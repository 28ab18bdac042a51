"""What a chat and its helpers did to files, and taking that back."""

from aiohttp import web

from gsv.protocol import chats, oversight
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.pages.chat.thread import address
from gsv.server.console.routing import Pages, chat_link

pages = Pages()


def _shown(changes: list[oversight.FileChange]) -> list[oversight.FileChange]:
    """A folder goes or stays with what it holds, so it is not a choice of its own."""
    folders = {path.rpartition("/")[0] for change in changes for path in (change.path, change.renamed_to or "")}
    return [change for change in changes if change.path not in folders]


@pages.get("/chat/{pid}/changes")
async def changes(request: PageRequest) -> web.Response:
    """`by` and `run` name a helper and its run. Without them it shows the newest changes, whoever made them."""
    pid, conversation_id = request["pid"], address(request)[1]
    by, run_id = request["by"] or pid, request["run"] or None
    if run_id is None:
        work = await request.call(chats.Work(pid, conversation_id))
        if own := [each for each in work.changes if each.conversation_id == conversation_id]:
            by, run_id = own[-1].pid, own[-1].run_id
    found = await request.call(oversight.Diff(by, run_id, conversation_id))
    return await request.page("changes.html", found=found, changes=_shown(found.changes), pid=pid, c=conversation_id)


@pages.post("/chat/{pid}/undo")
async def undo(request: PageRequest) -> web.Response:
    """It names the run that the page showed, which may no longer be the last."""
    by = request["by"] or request["pid"]
    found = await request.call(oversight.Diff(by, request["run"]))
    kept = [change.path for change in found.changes if request[f"keep:{change.path}"]]
    undone = await request.call(oversight.Undo(by, request["run"], kept))
    return done(f"Changes undone: {len(_shown(undone.changes))}", go=chat_link(request["pid"], address(request)[1]))
