from aiohttp import web

from gsv.protocol import knowledge
from gsv.server.console.page_request import PageRequest
from gsv.server.console.routing import Pages, Tab

pages = Pages(tabs=[Tab(30, "Skills", "/settings/skills")])


@pages.get("/settings/skills")
async def list_skills(request: PageRequest) -> web.Response:
    return await request.page("settings/skills.html", found=await request.call(knowledge.ListSkills()))
