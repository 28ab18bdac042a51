from aiohttp import web

from gsv.kernel.config import keys
from gsv.protocol import config, memory
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages

pages = Pages(MenuEntry(45, "memory", icon="M7 4h10v16l-5-4-5 4z"))


def _recall_key(request: PageRequest) -> str:
    return f"users/{request.caller.owner.uid}/{keys.RECALL.name}"


@pages.get("/memory")
async def list_facts(request: PageRequest) -> web.Response:
    setting = await request.call(config.GetConfig(_recall_key(request)))
    return await request.page("memory.html", found=await request.call(memory.List()), recall=setting.entries[0].value)


@pages.post("/memory")
async def add(request: PageRequest) -> web.Response:
    result = await request.call(memory.Add(request["text"]))
    return done("Remembered" if result.added else "That is remembered already")


@pages.post("/memory/facts/{id}")
async def correct(request: PageRequest) -> web.Response:
    await request.call(memory.Replace([request["id"]], request["text"]))
    return done("Corrected")


@pages.post("/memory/facts/{id}/forget")
async def forget(request: PageRequest) -> web.Response:
    await request.call(memory.Forget([request["id"]]))
    return done("Forgotten")


@pages.post("/memory/changes/{change}/undo")
async def undo(request: PageRequest) -> web.Response:
    await request.call(memory.Undo(request["change"]))
    return done("Undone")


@pages.post("/memory/recall")
async def switch_recall(request: PageRequest) -> web.Response:
    await request.call(config.SetConfig(_recall_key(request), request["state"]))
    return done(f"Recall is {request['state']}")


@pages.get("/memory/recalled/{pid}/{message}")
async def recalled(request: PageRequest) -> web.Response:
    found = await request.call(memory.ListRecalled(request["pid"], request.number("message")))
    return await request.page("recalled.html", passages=found.passages)
