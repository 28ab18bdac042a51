from typing import Any

from aiohttp import web

from gsv.kernel.config import keys
from gsv.protocol import accounts, fs, knowledge, oversight, proc, sched
from gsv.protocol.errors import NotFound
from gsv.server.console import policy_switches
from gsv.server.console.page_request import PageRequest, done, shown
from gsv.server.console.pages import files
from gsv.server.console.pages.settings.config import config_of
from gsv.server.console.routing import MenuEntry, Pages, link

_ICON = "M6 8h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2zM12 8V4M9 13v2M15 13v2"
pages = Pages(MenuEntry(50, "agents", _ICON))

_EDITORS = 20
_EDITOR_BYTES = 100_000


async def _agent(request: PageRequest) -> accounts.AccountInfo:
    for agent in await request.agents():
        if agent.username == request["name"]:
            return agent
    raise NotFound(f"You have no agent {request['name'][:100]!r}.")


async def _tab(request: PageRequest, template: str, agent: accounts.AccountInfo, **values: Any) -> web.Response:
    needing = (await request.call(sched.List(run_as=agent.username, limit=11))).schedules
    return await request.page(template, agent=agent, needed_by=[each.name for each in needing], **values)


@pages.get("/agents")
async def list_agents(request: PageRequest) -> web.Response:
    return await request.page("agents.html", agents=await request.agents())


@pages.post("/agents")
async def create(request: PageRequest) -> web.Response:
    wanted = accounts.CreateAccount(
        request.trimmed("username"), gecos=request.trimmed("about"), persona=request.trimmed("persona") or None
    )
    return done("Created", go=link("/agents", (await request.call(wanted)).username))


@pages.get("/agents/{name}")
async def context_files(request: PageRequest) -> web.Response:
    agent = await _agent(request)
    folder = f"{agent.home}/context.d"
    try:
        entries = (await request.call(fs.List(folder, limit=200))).entries
    except NotFound:  # the first file creates it
        entries = []
    small = [entry.path for entry in entries if entry.kind == "file" and entry.size <= _EDITOR_BYTES][:_EDITORS]
    editors = [each for file in (await request.call(fs.Get(small))).files if (each := files.editable(file))]
    return await _tab(
        request, "agent_context.html", agent, folder=folder, editors=editors, more=len(entries) - len(editors)
    )


@pages.post("/agents/{name}/context")
async def add_context(request: PageRequest) -> web.Response:
    name = files.file_name(request["file"])
    path = f"{(await _agent(request)).home}/context.d/{name if name.lower().endswith('.md') else f'{name}.md'}"
    await files.create(request, [fs.Upload(path, data=request["text"].encode(), if_version="")])
    return done("Added. It applies from the next run.")


@pages.get("/agents/{name}/model")
async def model(request: PageRequest) -> web.Response:
    agent = await _agent(request)
    return await _tab(request, "agent_model.html", agent, config=await config_of(request, f"users/{agent.uid}"))


@pages.get("/agents/{name}/policy")
async def policy(request: PageRequest) -> web.Response:
    agent = await _agent(request)
    grants = [each for each in (await request.call(oversight.ListGrants())).grants if each.account == agent.username]
    config = await config_of(request, f"users/{agent.uid}")
    in_force = await request.call(oversight.ShowPolicy(agent.username))
    switches = policy_switches.read(config.own(keys.APPROVAL.name))
    return await _tab(
        request, "agent_policy.html", agent, config=config, grants=grants, in_force=in_force, switches=switches
    )


@pages.post("/agents/{name}/rehearse")
async def rehearse(request: PageRequest) -> web.Response:
    result = await request.call(oversight.ExplainPolicy("shell.exec", {"input": request["script"]}, request["name"]))
    return await shown("outputs/verdict.html", result=result)


@pages.get("/agents/{name}/prompt")
async def prompt(request: PageRequest) -> web.Response:
    agent = await _agent(request)
    # The personal agent's prompt is that of the personal process; any other's, that of a new chat.
    wanted = proc.Context(prefaces=False) if agent.relation == "personal-agent" else proc.Context(run_as=agent.username)
    skills = await request.call(knowledge.ListSkills(run_as=agent.username))
    return await _tab(request, "agent_prompt.html", agent, context=await request.call(wanted), skills=skills)


@pages.post("/agents/{name}/remove")
async def remove(request: PageRequest) -> web.Response:
    removed = await request.call(accounts.RemoveAccount((await _agent(request)).username))
    return done(f"Removed. Its files are in {removed.kept_at}.", go="/agents")
