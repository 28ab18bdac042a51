"""Write, Edit and Delete."""

import posixpath
import re

from gsv.base.tools import lookalikes, text
from gsv.base.tools.files import Files
from gsv.protocol import text_blocks
from gsv.protocol.errors import Conflict, Invalid, TooLarge
from gsv.protocol.fs import MAX_FILE_BYTES, DeleteResult, Edit, EditResult, Replacement, Write, WriteResult

_LINE_END = re.compile(r"\r?\n")


def write(files: Files, path: str, args: Write) -> WriteResult:
    if path.endswith("/"):
        raise Invalid(f"{path} names a directory. Give the path of a file.")
    files.mkdir(posixpath.dirname(path), parents=True)
    if args.append:
        files.append(path, _addition(files, path, args))
    else:
        files.write(path, text_blocks.encode(args.content))
    return WriteResult(path, files.stat(path).size)


def _addition(files: Files, path: str, args: Write) -> bytes:
    try:  # for ASCII, only a UTF-16 mark matters
        return in_encoding_of(path, files.peek(path, 2 if args.content.isascii() else MAX_FILE_BYTES), args)
    except FileNotFoundError:
        return text_blocks.encode(args.content)


def in_encoding_of(path: str, data: bytes, args: Write) -> bytes:
    existing = text.decode(data)
    existing.require_fit(path, args.content)
    return existing.encode(args.content)


def edit(files: Files, path: str, args: Edit) -> EditResult:
    if not is_complete(args):
        raise Invalid("oldString is empty. Give the text to replace, or use Write to create or append to a file.")
    data, count = edited(path, files.read(path), args)
    files.write(path, data)
    return EditResult(path, count)


def edited(path: str, data: bytes, args: Edit) -> tuple[bytes, int]:
    """Returns the new content, and the number of replacements."""
    if text.is_binary(data):
        raise Invalid(f"{path} is a binary file, which Edit does not change.")
    current, total = text.decode(data), 0
    if current.errors != "strict" and current.encode(current.content) != data:  # a character has two spellings
        raise Invalid(f"Saving {path} as {current.encoding} would change other bytes too. Convert it to UTF-8 first.")
    for number, replacement in enumerate(_replacements(args), 1):
        try:
            current.content, count = _replaced(path, current, replacement)
        except (Conflict, Invalid, TooLarge) as error:
            if not args.more:
                raise
            raise type(error)(f"Edit {number} of {len(args.more) + 1} failed, so none was made. {error}") from error
        total += count
    return current.encode(current.content), total


def _replacements(args: Edit) -> list[Replacement]:
    return [Replacement(args.old_string, args.new_string, args.replace_all), *args.more]


def is_complete(args: Edit) -> bool:
    return all(each.old_string for each in _replacements(args))


def _replaced(path: str, original: text.Text, args: Replacement) -> tuple[str, int]:
    old, new = args.old_string, args.new_string
    # Read shows every line end as \n, so \n stands for either kind unless the caller spelled out a \r.
    literal = "\r" in old or "\r" not in original.content
    shown = original.content if literal else original.content.replace("\r\n", "\n")
    count = shown.count(old)
    if count == 0:
        if difference := lookalikes.difference(shown, old):
            raise Conflict(f"oldString is not in {path}, though text that looks the same is. {difference}")
        raise Conflict(f"oldString is not in {path}. Read the file, and copy the text exactly, without line numbers.")
    if not args.replace_all and shown.find(old, shown.find(old) + 1) >= 0:  # occurrences may overlap
        raise Conflict(f"oldString occurs {max(count, 2)} times in {path}. Add surrounding text, or set replaceAll.")
    if len(shown) + count * (len(new) - len(old)) > MAX_FILE_BYTES:
        raise TooLarge(f"The edit would make {path} larger than {MAX_FILE_BYTES} bytes, the limit for a file.")
    original.require_fit(path, new)
    if literal or "\n" not in old + new:
        content = original.content.replace(old, new)
    else:
        pattern = _LINE_END.pattern.join(map(re.escape, old.split("\n")))
        content = re.sub(pattern, lambda found: _with_local_line_ends(new, found), original.content)
    return content, count


def _with_local_line_ends(new: str, found: re.Match[str]) -> str:
    """Each line end is the one that it replaces; further ones are like the line's own."""
    *lines, last = _LINE_END.split(new)
    if not lines:
        return new
    content, ends = found.string, _LINE_END.findall(found[0])
    nearest = content.find("\n", found.end() - 1)
    nearest = nearest if nearest >= 0 else content.rfind("\n")
    ends += ["\r\n" if nearest > 0 and content[nearest - 1] == "\r" else "\n"] * (len(lines) - len(ends))
    return "".join(line + end for line, end in zip(lines, ends, strict=False)) + last


def delete(files: Files, path: str) -> DeleteResult:
    files.remove(path, recursive=False)
    return DeleteResult(path)
