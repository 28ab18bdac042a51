"""bashkit's own commands, which a builtin of the same name can reach only in another interpreter."""

import shlex

from bashkit import Bash, ExecResult

from gsv.runtime.shell.interpreter.builtins.invocation import Invocation
from gsv.runtime.shell.interpreter.mount import mounted


async def run_stock(call: Invocation, name: str, arguments: list[str]) -> ExecResult:
    bash = Bash(cwd=call.cwd, env=call.env)
    with mounted(call.files) as root:
        bash.mount("/", root)
        return await bash.execute(shlex.join([name, *arguments]))
