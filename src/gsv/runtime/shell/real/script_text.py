"""What only a script's own text tells, since its files look the same either way. In doubt, each answer is no."""

import posixpath
import re

_SETS_MODES = re.compile(r"\bchmod\b|\b(?:mkdir|install)\b[^;&|\n]*\s(?:-\w*m|--mode)")
_READS_FOLDERS = re.compile(
    r"\*|\b(?:e?grep|cp|zip|diff)\s[^;&|\n]*-\w*[rRa]|\b(?:rg|tar|mv|rsync|find|git|walk|iterdir)\b"
)


def sets_modes(script: str) -> bool:
    return bool(_SETS_MODES.search(script))


def reads_folders(script: str) -> bool:
    """Says whether it opens files that it does not name."""
    return bool(_READS_FOLDERS.search(script))


def only_appends_to(script: str, path: str) -> bool:
    """A file that grew may have been replaced, as when a counter goes from 1 to 10. A variable may name any file."""
    name = _name_of(path)
    target = rf"""\s*(?:["'][^"'\n]*|[^\s;|&]*)(?:{name}|\$)"""
    appends = rf"""(?:>>|\btee\s+-a\b){target}|{name}["']\)?(?:,\s*|\.open\()(?:mode=)?["']a"""
    replaces = (
        rf"(?:(?<!>)>(?![>&])\|?|\btee\s(?!\s*-a)){target}"
        rf"|\b(?:mv|cp|rm|ln|install|truncate|sed\s+-i|sort)\b[^;&|>\n]*(?:{name}|\$)"
    )
    return bool(re.search(appends, script)) and not re.search(replaces, script)


def names_only_to_append(script: str, path: str) -> bool:
    """Such a script does not wait for what others write there."""
    if posixpath.basename(path) not in script:
        return False
    rest, appends = re.subn(rf"(?:>>|\btee\s+-a\b)\s*[^\s;|&]*{_name_of(path)}(?!/)", "", script)
    return bool(appends) and not re.search(_name_of(path), rest)


def _name_of(path: str) -> str:
    return rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w.-])"
