"""Config as forms: the values of one scope, the saving of one key, and the pages that are nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from gsv.kernel.config import keys
from gsv.models.providers import PROVIDERS
from gsv.protocol import config, net, voice
from gsv.protocol.errors import Forbidden, Invalid
from gsv.server.console.page_request import PageRequest, done, shown
from gsv.server.console.routing import Pages, Tab

pages = Pages(
    tabs=[
        Tab(40, "Voice", "/settings/voice"),
        Tab(50, "Search", "/settings/search"),
        Tab(90, "Every setting", "/settings/all"),
        Tab(20, "System", "/settings/system", "Administration"),
    ]
)


@dataclass
class Config:
    """The values in force in one scope, which is `config` or `users/UID`."""

    scope: str
    entries: dict[str, config.ConfigEntry]
    providers = PROVIDERS

    @property
    def is_system(self) -> bool:
        return self.scope == "config"

    def value(self, name: str) -> str:
        return (self.entries[name].value or "") if name in self.entries else ""

    def own(self, name: str) -> str:
        """Returns an empty text if the value is inherited."""
        return self.value(name) if name in self.entries and self.entries[name].source == f"{self.scope}/{name}" else ""

    def description(self, name: str) -> str:
        return key.description.replace("`", "") if (key := keys.lookup(name)) else ""

    def is_secret(self, name: str) -> bool:
        return name in keys.KEYS and keys.KEYS[name].secret

    def is_text(self, name: str) -> bool:
        return name == keys.APPROVAL.name or name.startswith(keys.CONTEXT_PREFIX)


async def config_of(request: PageRequest, scope: str, only: Sequence[keys.Key[Any]] = ()) -> Config:
    """Of another person's scope, an administrator may read `only` the limits."""
    prefixes = [f"{scope}/{key.name}" for key in only] or [scope]
    entries = [entry for prefix in prefixes for entry in (await request.call(config.GetConfig(prefix))).entries]
    return Config(scope, {entry.key.removeprefix(f"{scope}/"): entry for entry in entries})


async def chosen_config(request: PageRequest) -> Config:
    """Returns the system's for an administrator who has not asked for their own."""
    for_everyone = request.caller.admin and not request["mine"]
    return await config_of(request, "config" if for_everyone else f"users/{request.caller.owner.uid}")


async def save(request: PageRequest, key: str, value: str, label: str) -> list[config.ConfigEntry]:
    """An empty value is inherited. A refusal names the field by its label."""
    try:
        return (await request.call(config.SetConfig(key, value) if value else config.UnsetConfig(key))).entries
    except (Invalid, Forbidden) as error:
        cause = error.problem.cause.replace(key, f"“{label}”") if label else error.problem.cause
        raise type(error)(cause, remedy=error.problem.remedy) from error


@pages.post("/settings/config")
async def set_config(request: PageRequest) -> web.Response:
    value = "" if request["unset"] else request.trimmed("value")
    changed = await save(request, request["key"], value, request["label"])
    forgotten = " The stored key was for the old address, so enter one again." if changed[1:] else ""
    return done(("Saved." if value else "The default applies.") + forgotten)


@pages.get("/settings/all")
async def every_setting(request: PageRequest) -> web.Response:
    found, groups = await chosen_config(request), dict[str, list[str]]()
    for name in sorted(found.entries):
        groups.setdefault(name.rpartition("/")[0], []).append(name)
    return await request.page("settings/all.html", config=found, groups=groups)


@pages.get("/settings/system")
async def system(request: PageRequest) -> web.Response:
    request.caller.require_admin("change the system's settings")
    return await request.page("settings/system.html", config=await config_of(request, "config"))


@pages.get("/settings/voice")
async def voice_settings(request: PageRequest) -> web.Response:
    return await request.page("settings/voice.html", config=await chosen_config(request))


@pages.post("/settings/voice/try")
async def try_voice(request: PageRequest) -> web.Response:
    spoken = await request.call(voice.Speak("This is how I sound."))
    assert spoken.audio
    return await shown("outputs/speech.html", audio=spoken.audio.data)


@pages.get("/settings/search")
async def search_settings(request: PageRequest) -> web.Response:
    own = await config_of(request, f"users/{request.caller.owner.uid}")
    return await request.page("settings/search.html", config=await config_of(request, "config"), own=own)


@pages.post("/settings/search/try")
async def try_search(request: PageRequest) -> web.Response:
    return await shown("outputs/hits.html", hits=(await request.call(net.Search(request.trimmed("query"), 3))).results)
