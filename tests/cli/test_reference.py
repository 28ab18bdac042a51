import subprocess
import sys
from pathlib import Path

from gsv.base.commands.declare import Group, load
from gsv.cli.catalog import GSV
from gsv.cli.main import main
from gsv.cli.reference import reference


def modules_loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split())


def test_the_reference_page_is_fresh():
    page = Path(__file__).parents[2] / "docs" / "cli.md"
    assert page.read_text() == reference(), "Run: python -m gsv.cli.reference > docs/cli.md"


def test_every_command_has_help(capsys):
    def check(words, command):
        assert main([*words, "--help"]) == 0
        assert capsys.readouterr().out.startswith(" ".join(["usage: gsv", *words]))
        for name, child in command.commands.items() if isinstance(command, Group) else ():
            check([*words, name], load(child))

    check([], GSV)


def test_help_imports_nothing_slow():
    loaded = modules_loaded_by("from gsv.cli.main import main; main(['--help'])")
    assert not loaded & {"msgspec", "websockets", "rich", "asyncio"}


def test_no_command_imports_the_kernel_or_a_slow_library_before_it_runs():
    loaded = modules_loaded_by("from gsv.cli.reference import reference; reference()")
    assert not loaded & {"gsv.kernel", "aiohttp", "websockets", "rich", "prompt_toolkit", "asyncio"}
