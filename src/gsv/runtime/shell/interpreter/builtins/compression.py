"""gzip, gunzip and zcat. bashkit's own read only the first part of a file that was appended to."""

import getopt
import gzip
import io
import posixpath
import zlib

from bashkit import CommandContext

from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.runtime.shell.interpreter.allowed import unknown_option
from gsv.runtime.shell.interpreter.refusals import Refused

_LETTERS = "123456789cdfk"
IMPLIED = {"gzip": "", "gunzip": "d", "zcat": "cd"}


async def run(context: CommandContext) -> int:
    try:
        found, operands = getopt.gnu_getopt(context.argv, _LETTERS)
    except getopt.GetoptError as error:
        raise unknown_option(context.name, error, _LETTERS) from error
    options, status = {*IMPLIED[context.name], *(option[1] for option, _ in found)}, 0
    for operand in operands or ["-"]:
        path = posixpath.join(context.cwd, operand)
        try:
            if operand == "-":
                await context.stdout.write(_convert(b"".join([chunk async for chunk in context.stdin]), options))
            elif "c" in options:
                await context.stdout.write(_convert(context.fs.read_file(path), options))
            else:
                _replace(context, path, options)
        except (RuntimeError, ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            await context.stderr.write(f"{context.name}: {operand}: {error}\n".encode())
            status = 1
    return status


def _convert(data: bytes, options: set[str]) -> bytes:
    if "d" not in options:
        return gzip.compress(data, int(max(filter(str.isdecimal, options), default="6")), mtime=0)
    if not data:
        raise ValueError("unexpected end of file")
    with gzip.open(io.BytesIO(data)) as file:
        if len(plain := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise Refused(f"room to unpack more than {MAX_FILE_BYTES} bytes")
    return plain


def _replace(context: CommandContext, path: str, options: set[str]) -> None:
    if path.endswith(".gz") != ("d" in options):
        raise ValueError("only a packed file has a name that ends in .gz")
    goal = path.removesuffix(".gz") if "d" in options else f"{path}.gz"
    if "f" not in options and context.fs.exists(goal):
        raise ValueError(f"{posixpath.basename(goal)} already exists")
    context.fs.write_file(goal, _convert(context.fs.read_file(path), options))
    present, wanted = context.fs.stat(goal)["mode"], context.fs.stat(path)["mode"]
    if (mode := wanted & (present | 0o111)) != present:  # it opens nothing that would have been private
        context.fs.chmod(goal, mode)
    if "k" not in options:
        context.fs.remove(path)
