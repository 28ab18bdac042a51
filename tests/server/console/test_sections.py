from importlib import import_module

from gsv.server.console.pages import MENU, PAGES, TABS


def test_each_page_is_in_the_module_that_its_path_names():
    """The server gives the console only the paths that begin with a module's name."""
    for page in PAGES:
        if section := page.path.split("/")[1]:
            module = import_module(f"gsv.server.console.pages.{section}")
            assert f"{page.handler.__module__}.".startswith(f"{module.__name__}."), page.path


def test_each_menu_entry_and_tab_leads_to_a_page():
    shown = {page.path for page in PAGES if page.method == "GET"}
    assert {f"/{entry.section}" for entry in MENU} | {tab.path for tab in TABS} <= shown
    assert [entry.section for entry in MENU[:4]] == ["chat", "inbox", "files", "schedules"]
