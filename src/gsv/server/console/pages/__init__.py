"""The console's sections. Each module or package here serves the paths that begin with its name: chat.py, /chat.

Its `pages` declares its routes, its menu entry and its tabs. Nothing else lists it.
"""

from importlib import import_module
from pkgutil import walk_packages
from typing import get_args

from gsv.server.console.routing import Group, Pages

_DECLARED: list[Pages] = [
    import_module(module.name).pages for module in walk_packages(__path__, f"{__name__}.") if not module.ispkg
]
PAGES = [page for pages in _DECLARED for page in pages]
MENU = sorted(pages.menu for pages in _DECLARED if pages.menu)
TABS = sorted(
    (tab for pages in _DECLARED for tab in pages.tabs), key=lambda tab: (get_args(Group).index(tab.group), tab)
)
