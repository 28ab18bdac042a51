"""Failures in the words of a screen: a remedy as a link or a button, and a bad argument as a field of a form."""

import re
from typing import NamedTuple

import msgspec

from gsv.protocol.errors import Invalid
from gsv.protocol.remedies import Place, Problem
from gsv.server.console.everyday import without_asides

_FAULT = re.compile(r"(?P<fault>.*) - at `\$.*?(?P<field>\w+)(?:\[[^]]*\])*`", re.DOTALL)
_WORDINGS = {
    r"Expected `str` of length <= (\d+)": "is too long. Use at most {:,} characters.",
    r"Expected `str` of length >= 1": "is empty. Fill it in.",
    r"Expected `(?:array|object)` of length <= (\d+)": "has too many entries. Give at most {:,}.",
    r"Expected `(?:int|float)` <=? .*": "is too large. Give a smaller one.",  # its unit may not be the form's
    r"Expected `(?:int|float)` >=? .*": "is too small. Give a larger one.",
    r"Expected `str` matching regex .*": "has a character or a length that it cannot have. Try a short, plain word.",
    r"Invalid enum value .*": "is not one of the choices. Pick one from the list.",
}

_PLACES: dict[Place, tuple[str, str]] = {
    "agents": ("Agents", "/agents"),
    "backup": ("Backup", "/settings/backup"),
    "channels": ("Channels", "/settings/channels"),
    "devices": ("Devices", "/devices"),
    "files": ("Files", "/files"),
    "grants": ("Permissions", "/settings/grants"),
    "health": ("Health", "/settings/health"),
    "hooks": ("Hooks", "/settings/hooks"),
    "calendars": ("Calendars", "/settings/calendars"),
    "inbox": ("the inbox", "/inbox"),
    "limits": ("the limits", "/settings?mine=1#limits"),
    "mail": ("Mail", "/settings/mail"),
    "mcp": ("MCP servers", "/settings/mcp"),
    "model": ("the model's settings", "/settings"),
    "packages": ("Packages", "/settings/packages"),
    "people": ("People", "/settings/people"),
    "processes": ("Processes", "/processes"),
    "schedules": ("Schedules", "/schedules"),
    "search": ("the search settings", "/settings/search"),
    "secrets": ("Secrets", "/settings/secrets"),
    "skills": ("Skills", "/settings/skills"),
    "storage": ("Storage", "/settings/account#storage"),
    "system": ("the system's settings", "/settings/system"),
    "tokens": ("Tokens", "/settings/tokens"),
    "voice": ("the voice settings", "/settings/voice"),
}


class Advice(NamedTuple):
    text: str
    label: str = ""  # of a link to `href`, or of a button that sends the form again with the field `option` set
    href: str = ""
    option: str = ""


def advice(problem: Problem, admin: bool) -> Advice:
    cause, remedy = without_asides(problem.cause), problem.remedy
    if remedy is None:
        return Advice(cause)
    if remedy.admin_only and not admin:
        return Advice(f"{cause} Ask an administrator.")
    if remedy.option:
        return Advice(cause, remedy.plain, option=remedy.option)
    text = f"{cause} {remedy.plain}".rstrip()
    if remedy.place is None:
        return Advice(text)
    name, href = _PLACES[remedy.place]
    return Advice(text, f"Open {name}", href)


def in_plain_words(error: Invalid) -> Invalid:
    cause = error.__cause__
    if isinstance(cause, msgspec.ValidationError) and (found := _FAULT.fullmatch(str(cause))):
        field = re.sub("(?=[A-Z])", " ", found["field"]).lower()
        for pattern, wording in _WORDINGS.items():
            if fault := re.fullmatch(pattern, found["fault"], re.DOTALL):
                return Invalid(f"The field “{field}” {wording.format(*map(int, fault.groups()))}")
    return error
