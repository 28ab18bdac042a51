"""Skills. Adding and updating take two steps: a preview, and then the install of exactly what it showed."""

from aiohttp import web

from gsv.protocol import knowledge, skills
from gsv.protocol.errors import Invalid
from gsv.protocol.packages import MAX_BYTES, File
from gsv.server.console.page_request import PageRequest, done, shown
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(30, "Skills", "/settings/skills")])


@pages.get("/settings/skills")
async def list_skills(request: PageRequest) -> web.Response:
    return await request.page("settings/skills.html", found=await request.call(knowledge.ListSkills()))


@pages.post("/settings/skills", max_bytes=MAX_BYTES + 2**20)
async def add(request: PageRequest) -> web.Response:
    url, uploads = request.trimmed("url"), [(name, data) for name, data in await request.uploads() if name]
    if bool(url) == bool(uploads):
        raise Invalid("Give either an address or a file.")
    wanted = skills.Add(url=url or None, ref=request.trimmed("ref"), subdir=request.trimmed("subdir"))
    for name, data in uploads:
        wanted.label = name
        if name.lower().endswith(".md"):
            wanted.files = [File("SKILL.md", data)]
        else:
            wanted.archive = data
    return await _preview_or_install(request, wanted)


@pages.post("/settings/skills/update")
async def update(request: PageRequest) -> web.Response:
    return await _preview_or_install(request, skills.Update())


async def _preview_or_install(request: PageRequest, wanted: skills.Add | skills.Update) -> web.Response:
    wanted.replace, wanted.expect, wanted.preview = (
        bool(request["replace"]),
        request["expect"] or None,
        not request["expect"],
    )
    result = await request.call(wanted)
    changed = [skill.name for skill in result.skills if skill.change in ("new", "updated")]
    if wanted.preview:
        return await shown("outputs/skills.html", result=result, changed=changed)
    return done(f"Installed {', '.join(changed) or 'nothing'}")


@pages.post("/settings/skills/remove")
async def remove(request: PageRequest) -> web.Response:
    await request.call(skills.Remove([request["name"]]))
    return done("Removed")
