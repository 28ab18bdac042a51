"""What a Markdown file says about itself: its front matter, and its opening."""

import re

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?P<fields>.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD_START = re.compile(r"^(?=[\"']?[\w-]+[\"']? *:)", re.MULTILINE)
_HEADING = re.compile(r"\s*#{1,6}[ \t]+(.+)")
HEAD_CHARS = 16_384


class Head:
    """The start of a file. Each field is read by itself, so that one which is not valid YAML spoils no other."""

    def __init__(self, text: str) -> None:
        text = text[:HEAD_CHARS].replace("\r", "\n")
        found = _FRONT_MATTER.match(text)
        pieces = (piece.partition(":") for piece in _FIELD_START.split(found["fields"] if found else ""))
        self._fields = {name.strip("\"' ").lower(): value for name, _, value in pieces}
        self.front_matter = found["fields"] if found else ""
        self._body = text[found.end() :] if found else text

    def field(self, name: str) -> str:
        """Returns the field on one line, or an empty string if it is missing."""
        return _one_line(_scalar(self._fields[name])) if name in self._fields else ""

    def structure(self, name: str) -> object:
        """Returns the field as dicts, lists and strings, or None if it is missing or not valid YAML."""
        import yaml

        try:  # the loader in C would overflow the stack on deep nesting
            value = yaml.load(f"value: {self._fields.get(name, '')}", yaml.BaseLoader)["value"]
        except (yaml.YAMLError, RecursionError):
            return None
        return value

    def heading(self) -> str:
        found = _HEADING.match(self._body)
        return _one_line(found[1]) if found else ""

    def opening(self) -> str:
        text = re.sub(r"(?m)^#{1,6}[ \t].*$", "", self._body).strip()
        return _one_line(re.split(r"\n[ \t]*\n", text, maxsplit=1)[0]) or self.heading()


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()


def _scalar(written: str) -> str:
    """What YAML takes for something other than text, such as `Use when: asked` or `[draft] Notes`, stays as written."""
    import yaml

    written = written.lstrip(" \t")
    try:  # events, so that no alias is expanded and `no` stays a word
        events = list(yaml.parse(f"value: {written}", yaml.CBaseLoader))
    except yaml.YAMLError:
        return written
    value = events[4:-3]  # between the key and the ends of the mapping, the document and the stream
    if len(value) == 1 and isinstance(value[0], yaml.ScalarEvent):
        return str(value[0].value)
    return written
