"""Turns text that was written to be read into text that can be listened to."""

import html
import re
from collections.abc import Iterator
from html.entities import html5

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_MAX_TABLE_ROWS, _MAX_TABLE_COLUMNS = 6, 4
# HTML blocks would swallow the Markdown in them, so only single tags are recognised.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["strikethrough", "table"]).disable("html_block")
_EMOJI = re.compile("[\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\u231a\u231b\u23e9-\u23fa]\u200d?")
_INVISIBLE = re.compile("[\ufe0e\ufe0f\u20e3\u200b\ufeff\U000e0020-\U000e007f\x00-\x08\x0e-\x1b\x7f]")
_TASK = re.compile(r"\[([ xX])\] ")
_BREAKING_TAG = re.compile(r"</?(br|p|div|li|t[dhr]|h\d|summary)\b", re.IGNORECASE)


def speakable(text: str, is_markdown: bool) -> str:
    """The result is empty if there is nothing to say."""
    if is_markdown:
        text = " ".join(_blocks(SyntaxTreeNode(_PARSER.parse(text))))
    else:
        text = re.sub(r"&(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,32});", _entity, text)
    text = re.sub(r" (?=[.,;:!?]+(?!\S))", "", _tidy(text))  # but not the gap before .5 or .gitignore
    text = re.sub(r"([.!?]{3})[.!?]+", r"\1", text)
    return text if any(character.isalnum() for character in text) else ""


def _entity(match: re.Match[str]) -> str:
    """`html.unescape` alone would also find the `&copy` in `?a=1&copy=2`."""
    return html.unescape(match[0]) if match[1].startswith("#") else html5.get(f"{match[1]};", match[0])


def _tidy(text: str) -> str:
    return " ".join(_EMOJI.sub(" ", _INVISIBLE.sub("", text)).split())


def _sentence(text: str) -> str:
    """A voice pauses only at punctuation, which headings and list items often lack."""
    text = _tidy(text)
    return text if not text or re.search(r"[.!?:;,…\u3002\uff01\uff1f][\"'\u201d\u2019)]?$", text) else f"{text}."


def _blocks(parent: SyntaxTreeNode) -> Iterator[str]:
    for node in parent.children:
        match node.type:
            case "inline":
                yield _sentence(_words(node))
            case "fence" | "code_block":
                yield "Code block omitted."
            case "blockquote":
                yield "Quote:"
                yield from _blocks(node)
            case "bullet_list":
                yield from map(_item, node.children)
            case "ordered_list":
                for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                    yield f"{number}. {_item(item)}"
            case "table":
                yield from _table(node)
            case _:
                yield from _blocks(node)


def _item(node: SyntaxTreeNode) -> str:
    text = " ".join(_blocks(node))
    if task := _TASK.match(text):
        return f"{'Todo' if task[1] == ' ' else 'Done'}: {text[task.end() :]}"
    return text


def _table(node: SyntaxTreeNode) -> Iterator[str]:
    header, *rows = ([_tidy(_words(cell)) for cell in row.children] for part in node.children for row in part.children)
    if len(rows) > _MAX_TABLE_ROWS or len(header) > _MAX_TABLE_COLUMNS:
        yield f"Table with {_counted(len(rows), 'row')} and {_counted(len(header), 'column')} omitted."
        return
    for number, row in enumerate(rows, start=1):
        pairs = (f"{name}: {value}" if name else value for name, value in zip(header, row, strict=True) if value)
        yield _sentence(f"Row {number}. {', '.join(pairs)}")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _words(parent: SyntaxTreeNode) -> str:
    return "".join(map(_word, parent.children))


def _word(node: SyntaxTreeNode) -> str:
    match node.type:
        case "text" | "text_special" | "code_inline":
            return node.content
        case "softbreak" | "hardbreak":
            return " "
        case "html_inline":
            return " " if _BREAKING_TAG.match(node.content) else ""
        case "image":
            return f" {_sentence(f'Image: {alt}' if (alt := _words(node)) else 'Image')} "
        case _:
            return _words(node)
