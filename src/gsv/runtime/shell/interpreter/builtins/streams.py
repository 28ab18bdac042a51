"""tee and yes, which pass bytes on as they come. bashkit's tee spoils binary data, and its yes stops early."""

import getopt
import posixpath

from bashkit import CommandContext

from gsv.runtime.shell.interpreter.allowed import unknown_option


async def tee(context: CommandContext) -> int:
    try:
        options, operands = getopt.gnu_getopt(context.argv, "ai", ["append"])
    except getopt.GetoptError as error:
        raise unknown_option("tee", error, "ai") from error
    standard = {"/dev/stdout": context.stdout, "/dev/stderr": context.stderr}
    streams = [context.stdout, *(standard[operand] for operand in operands if operand in standard)]
    files = [operand for operand in operands if operand not in standard]
    failed: set[str] = set()

    async def store(data: bytes, *, append: bool) -> None:
        # Through bashkit's filesystem, which alone knows the files of `>(command)`.
        write = context.fs.append_file if append else context.fs.write_file
        for operand in files:
            try:
                if operand not in failed:
                    write(posixpath.join(context.cwd, operand), data)
            except RuntimeError as error:
                failed.add(operand)
                await context.stderr.write(f"tee: {operand}: {error}\n".encode())

    await store(b"", append=any(option != "-i" for option, _ in options))
    async for chunk in context.stdin:
        await store(chunk, append=True)
        for stream in streams:
            await stream.write(chunk)
    return 1 if failed else 0


async def yes(context: CommandContext) -> int:
    line = f"{' '.join(context.argv) or 'y'}\n".encode()
    block = line * (1 + 4096 // len(line))
    while True:
        await context.stdout.write(block)
