"""One module for each section of the console."""

from gsv.server.console.pages import (
    agents,
    chat,
    devices,
    extensions,
    files,
    inbox,
    listening,
    people,
    processes,
    schedules,
    settings,
    signing_in,
    usage,
)

_SECTIONS = (signing_in, listening, chat, inbox, files, schedules, agents, processes, devices, usage)
PAGES = [page for section in (*_SECTIONS, settings, people, extensions) for page in section.pages]
