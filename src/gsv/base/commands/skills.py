from argparse import Namespace

from gsv.base.commands.declare import Option, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import limit
from gsv.base.commands.text import one_line
from gsv.protocol import knowledge

AS = Option("--as", dest="run_as", metavar="ACCOUNT", help="whose skills (default for a person: their agent's)")
_DESCRIPTION_CHARS = 220


def lacking(programs: list[str]) -> str:
    return f"Needs {', '.join(programs)}, which the shell lacks: see `gsv man skills`."


def _report(invocation: Invocation, result: knowledge.SkillsResult, if_none: str) -> None:
    if result.skills or invocation.json:
        rows = ((skill.id, skill.source, one_line(skill.description, _DESCRIPTION_CHARS)) for skill in result.skills)
        invocation.report_table(result, "NAME SOURCE DESCRIPTION", rows)
    else:
        invocation.note(if_none)
    for warning in result.warnings:
        invocation.note(warning)


@action(AS)
def list_skills(invocation: Invocation, args: Namespace) -> None:
    """List the skills in the agent's and the owner's ~/skills.d, and in packages."""
    result = invocation.call(knowledge.ListSkills(run_as=args.run_as))
    _report(invocation, result, "There are no skills. Add one with `gsv skills add SOURCE`.")


@action(Option("words", nargs="+", metavar="WORD", help="what the skill should be about"), limit(10), AS)
def search(invocation: Invocation, args: Namespace) -> None:
    """Find skills by name, description and instructions, best first."""
    result = invocation.call(knowledge.ListSkills(" ".join(args.words), args.run_as))
    del result.skills[args.limit :]
    _report(invocation, result, "No skill matches. See `skills list`.")


@action(
    Option("name", metavar="NAME", help="as `skills list` shows it"),
    Option("file", nargs="?", metavar="FILE", help="one of its files, instead of its instructions"),
    AS,
)
def show(invocation: Invocation, args: Namespace) -> None:
    """Print a skill's instructions, and name the files that come with it."""
    result = invocation.call(knowledge.ShowSkill(args.name, args.file, args.run_as))
    text = result.text.rstrip("\n")
    if result.files and not args.file:
        text += "\n".join([f"\n\nFiles of this skill, in {result.folder}:", *map(one_line, result.files)])
        text += "\n[Paths in the instructions start at that folder. Run a script by its full path.]"
    if result.missing:
        text += f"\n[{lacking(result.missing)}]"
    invocation.report(result, text)


SKILLS = subcommands({"list": list_skills, "search": search, "show": show}, default="list")
