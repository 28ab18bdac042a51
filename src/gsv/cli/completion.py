"""Shell completion. The shell passes the words typed so far, and only the commands among them are imported."""

from argparse import SUPPRESS, Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gsv.base.commands.declare import Action, Group, Option, action, load

if TYPE_CHECKING:
    from gsv.base.commands.invocation import Invocation

# Each line of an answer is a word, a tab and its meaning. With no answer, the shell offers its files.
_SCRIPTS = {
    "bash": """\
_gsv_complete() {
    local word meaning
    COMPREPLY=()
    while IFS=$'\\t' read -r word meaning; do
        COMPREPLY+=("$word")
    done < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gsv_complete gsv agent""",
    "zsh": """\
_gsv_complete() {
    local -a found
    found=(${(f)"$(${(Q)words[1]} --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
    found=("${(@)${(@)found//:/\\\\:}/$'\\t'/:}")
    if [[ -n $found ]]; then _describe command found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _gsv_complete gsv agent""",
    "fish": """\
function __gsv_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l found (command $words[1] --complete $words[2..] "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c gsv -c agent -f -a '(__gsv_complete)'""",
}


@action(Option("shell", choices=tuple(_SCRIPTS), help="the one that you use"))
def completion(invocation: "Invocation", args: Namespace) -> None:
    """Print the script that completes `gsv` and `agent` in your shell.

    bash: add `eval "$(gsv completion bash)"` to ~/.bashrc
    zsh:  add `eval "$(gsv completion zsh)"` to ~/.zshrc
    fish: add `gsv completion fish | source` to ~/.config/fish/config.fish
    """
    invocation.say(_SCRIPTS[args.shell])


def _takes_value(option: Option) -> bool:
    return option.settings.get("action") in (None, "append") and option.settings.get("nargs") != 0


def _values(option: Option) -> Iterator[tuple[str, str]]:
    return ((str(choice), "") for choice in option.settings.get("choices", ()))


def _following(root: Group, typed: Sequence[str], current: str) -> Iterator[tuple[str, str]]:
    command: Action | Group = root
    options = list(root.options)
    awaited: Option | None = None  # whose value comes next
    position = 0
    for word in typed:
        if word == "--":
            return
        if awaited and word == "=":  # bash splits --url=URL in three
            continue
        if word.startswith("-"):
            awaited = next((each for each in reversed(options) if word in each.names and _takes_value(each)), None)
        elif awaited:
            awaited = None
        elif isinstance(command, Action):
            position += 1
        elif word in command.commands:
            command = load(command.commands[word])
            options += command.options
        else:
            return
    if current.startswith("-"):
        if isinstance(command, Group) and command.default:
            options += load(command.commands[command.default]).options
        shown = (each for each in options if each.help != SUPPRESS)
        yield from {name: each.help for each in shown for name in each.names if name.startswith("-")}.items()
        yield "--help", "show the help"
    elif awaited:
        yield from _values(awaited)
    elif isinstance(command, Group):
        yield from ((name, child.summary) for name, child in command.commands.items())
    else:
        for option in [each for each in command.options if not each.names[0].startswith("-")][position : position + 1]:
            yield from _values(option)


def answer(root: Group, words: Sequence[str]) -> str:
    """The last word is the one under the cursor, which may be empty."""
    *typed, current = words or [""]
    return "".join(
        f"{word}\t{meaning}\n" for word, meaning in _following(root, typed, current) if word.startswith(current)
    )
