"""Agents: their context files, model, budget, policy and exact prompt."""

from aiohttp import web

from gsv.protocol import accounts, fs, knowledge, oversight, proc
from gsv.protocol.errors import NotFound
from gsv.server.console.page_request import Visit, done, shown
from gsv.server.console.pages import files
from gsv.server.console.pages.settings.model import config_of
from gsv.server.console.routing import MenuEntry, Pages, link

_ICON = "M6 8h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2zM12 8V4M9 13v2M15 13v2"
pages = Pages(MenuEntry(50, "agents", _ICON))

_EDITORS = 20
_EDITOR_BYTES = 100_000


async def _agent(visit: Visit) -> accounts.AccountInfo:
    for agent in await visit.agents():
        if agent.username == visit["name"]:
            return agent
    raise NotFound(f"You have no agent {visit['name'][:100]!r}.")


@pages.get("/agents")
async def list_agents(visit: Visit) -> web.Response:
    return await visit.page("agents.html", agents=await visit.agents())


@pages.post("/agents")
async def create(visit: Visit) -> web.Response:
    wanted = accounts.CreateAccount(
        visit.trimmed("username"), gecos=visit.trimmed("about"), persona=visit.trimmed("persona") or None
    )
    return done("Created", go=link("/agents", (await visit.call(wanted)).username))


@pages.get("/agents/{name}")
async def context_files(visit: Visit) -> web.Response:
    agent = await _agent(visit)
    folder = f"{agent.home}/context.d"
    try:
        entries = (await visit.call(fs.List(folder, limit=200))).entries
    except NotFound:  # the first file creates it
        entries = []
    small = [entry.path for entry in entries if entry.kind == "file" and entry.size <= _EDITOR_BYTES][:_EDITORS]
    editors = [each for file in (await visit.call(fs.Get(small))).files if (each := files.editable(file))]
    return await visit.page(
        "agent_context.html", agent=agent, folder=folder, editors=editors, more=len(entries) - len(editors)
    )


@pages.post("/agents/{name}/context")
async def add_context(visit: Visit) -> web.Response:
    name = files.file_name(visit["file"])
    path = f"{(await _agent(visit)).home}/context.d/{name if name.lower().endswith('.md') else f'{name}.md'}"
    await files.create(visit, [fs.Upload(path, data=visit["text"].encode(), if_version="")])
    return done("Added. It applies from the next run.")


@pages.get("/agents/{name}/model")
async def model(visit: Visit) -> web.Response:
    agent = await _agent(visit)
    return await visit.page("agent_model.html", agent=agent, config=await config_of(visit, f"users/{agent.uid}"))


@pages.get("/agents/{name}/policy")
async def policy(visit: Visit) -> web.Response:
    agent = await _agent(visit)
    grants = [each for each in (await visit.call(oversight.ListGrants())).grants if each.account == agent.username]
    config = await config_of(visit, f"users/{agent.uid}")
    in_force = await visit.call(oversight.ShowPolicy(agent.username))
    return await visit.page("agent_policy.html", agent=agent, config=config, grants=grants, in_force=in_force)


@pages.post("/agents/{name}/rehearse")
async def rehearse(visit: Visit) -> web.Response:
    result = await visit.call(oversight.ExplainPolicy("shell.exec", {"input": visit["script"]}, visit["name"]))
    return await shown("outputs/verdict.html", result=result)


@pages.post("/agents/{name}/revoke")
async def revoke(visit: Visit) -> web.Response:
    await visit.call(oversight.RevokeGrant(visit["grant"]))
    return done("Revoked")


@pages.get("/agents/{name}/prompt")
async def prompt(visit: Visit) -> web.Response:
    agent = await _agent(visit)
    # The personal agent's prompt is that of the personal process; any other's, that of a new chat.
    wanted = proc.Context() if agent.relation == "personal-agent" else proc.Context(run_as=agent.username)
    skills = await visit.call(knowledge.ListSkills(run_as=agent.username))
    return await visit.page("agent_prompt.html", agent=agent, context=await visit.call(wanted), skills=skills)


@pages.post("/agents/{name}/remove")
async def remove(visit: Visit) -> web.Response:
    removed = await visit.call(accounts.RemoveAccount((await _agent(visit)).username))
    return done(f"Removed. Its files are in {removed.kept_at}.", go="/agents")
