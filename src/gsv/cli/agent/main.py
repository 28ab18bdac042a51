import sys

from gsv.cli.agent.catalog import AGENT
from gsv.cli.main import run_program


def main() -> int:
    words = sys.argv[1:]
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    elif words[:1] == ["script"] and len(words) > 2:  # what follows the language is the script's, options too
        words.insert(2, "--")
    return run_program("agent", AGENT, words)
