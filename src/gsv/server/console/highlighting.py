"""Colours code. It runs in a child process, since a lexer is slow and its input is a model's."""


def each_to_html(blocks: list[tuple[str, str]]) -> list[str | None]:
    """Each block is a language and its code. An unknown language gives None."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    def to_html(language: str, code: str) -> str | None:
        try:
            lexer = get_lexer_by_name(language, stripnl=False)
        except ClassNotFound:
            return None
        return str(highlight(code, lexer, HtmlFormatter(nowrap=True)))

    return [to_html(*block) for block in blocks]
