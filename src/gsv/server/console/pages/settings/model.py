from dataclasses import dataclass

from aiohttp import web

from gsv.kernel.config.keys import KEYS
from gsv.models.providers import PROVIDERS
from gsv.protocol import config, shell
from gsv.protocol.web import SetUpModel
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages, Tab

_ICON = "M4 8h9M17 8h3M4 16h3M11 16h9M13 8a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 16a2 2 0 1 0 4 0 2 2 0 1 0-4 0"
pages = Pages(MenuEntry(100, "settings", _ICON), tabs=[Tab(10, "Model", "/settings")])


@dataclass
class Config:
    """The values in force in one scope, which is `config` or `users/UID`."""

    scope: str
    entries: dict[str, config.ConfigEntry]
    providers = PROVIDERS

    def value(self, name: str) -> str:
        return (self.entries[name].value or "") if name in self.entries else ""

    def own(self, name: str) -> str:
        """Returns an empty text if the value is inherited."""
        return self.value(name) if name in self.entries and self.entries[name].source == f"{self.scope}/{name}" else ""

    def description(self, name: str) -> str:
        return KEYS[name].description.replace("`", "")


async def config_of(request: PageRequest, scope: str) -> Config:
    entries = (await request.call(config.GetConfig(scope))).entries
    return Config(scope, {entry.key.removeprefix(f"{scope}/"): entry for entry in entries})


async def has_model(request: PageRequest) -> bool:
    owner = request.caller.owner
    found = await config_of(request, f"users/{owner.personal_agent_uid or owner.uid}")
    return any(found.value(f"ai/{name}") for name in ("provider", "endpoint", "model"))


@pages.get("/settings")
async def model(request: PageRequest) -> web.Response:
    for_everyone = request.caller.admin and not request["mine"]
    found = await config_of(request, "config" if for_everyone else f"users/{request.caller.owner.uid}")
    return await request.page(
        "settings.html",
        config=found,
        for_everyone=for_everyone,
        has_model=await has_model(request),
        shell=await request.call(shell.Status()),
    )


@pages.post("/settings/model")
async def set_up_model(request: PageRequest) -> web.Response:
    endpoint, is_first = request.trimmed("endpoint"), not await has_model(request)
    wanted = SetUpModel(
        request["account"] or None, request["provider"], request["model"], account_id=request["account_id"]
    )
    if config.MASK not in endpoint or endpoint != request["shown_endpoint"]:  # or it stands for the stored one
        wanted.endpoint = endpoint
    wanted.api_key = request.trimmed("api_key") or None
    result = await request.call(wanted)
    said = f"{result.model} answered in {result.milliseconds:,} ms. Saved." if result.model else "Saved"
    return done(said, go="/chat" if is_first and await has_model(request) else "", fields={"api_key": ""})


@pages.post("/settings/config")
async def set_config(request: PageRequest) -> web.Response:
    value = "" if request["unset"] else request.trimmed("value")
    await request.call(config.SetConfig(request["key"], value) if value else config.UnsetConfig(request["key"]))
    return done("Saved" if value else "The inherited value applies")
