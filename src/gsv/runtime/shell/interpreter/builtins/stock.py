"""bashkit's own commands, which a builtin of the same name can reach only in another interpreter."""

import shlex

from bashkit import ExecResult

from gsv.runtime.shell.interpreter.builtins.invocation import Invocation


async def run_stock(call: Invocation, name: str, arguments: list[str], stdin: bytes = b"") -> ExecResult:
    variables = [shlex.quote(f"{key}={value}") for key, value in call.env.items() if key.isidentifier()]
    with call.files.lend(stdin) as path:
        setting = f"export {' '.join(variables)} 2>/dev/null; cd {shlex.quote(call.cwd)}"
        return await call.shell.stock(name).execute(f"({setting} && {shlex.join([name, *arguments])} <{path})")
