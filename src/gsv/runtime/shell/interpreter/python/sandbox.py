"""Runs one program, on a thread of the worker and in a Monty process of its own."""

import asyncio
import importlib.metadata
import io
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn

import pydantic_monty as monty
from pydantic_monty import ExternalModule, MontyFileHandle

from gsv.protocol.scripts import Program
from gsv.runtime.shell.interpreter.builtins.invocation import Shell, zone_of
from gsv.runtime.shell.interpreter.kernel_client import KernelClient
from gsv.runtime.shell.interpreter.python import source
from gsv.runtime.shell.interpreter.python.command import RunNested
from gsv.runtime.shell.interpreter.python.filesystem import STDERR, STDIN, STDOUT, ProgramOS
from gsv.runtime.shell.interpreter.python.kernel_module import Syscalls
from gsv.runtime.shell.interpreter.refusals import Refused

MAX_MEMORY_BYTES = 256 * 2**20
MAX_OUTPUT_CHARS = 32 * 10**6  # what a pipeline holds

_LIMITS = monty.ResourceLimits(max_memory=MAX_MEMORY_BYTES, max_suspensions=2**48)  # time is the script's deadline
_FRAMES_SHOWN = 10
_STATUS = "exit status "  # a SystemExit can carry only text out of the sandbox
_running = threading.BoundedSemaphore(4)  # in one script, which can start programs side by side or from one another


@cache
def _binary() -> str:
    """Monty would look in the environment's scripts folder, which the worker is started without."""
    files = importlib.metadata.files("pydantic-monty-runtime") or ()
    return str(next(file.locate() for file in files if file.name == "monty"))


class Sandbox:
    def __init__(
        self, shell: Shell, kernel: KernelClient, run_nested: RunNested, cwd: str, env: dict[str, str]
    ) -> None:
        self._shell, self._kernel, self._run_nested, self._cwd, self._env = shell, kernel, run_nested, cwd, env
        self._loop = asyncio.get_running_loop()
        self._output = {"stdout": io.StringIO(), "stderr": io.StringIO()}
        self._status = 0
        self._lock = threading.Lock()
        self._pid: int | None = None
        self._nested: Future[Any] | None = None
        self._ended = threading.Event()

    def run(self, program: Program) -> tuple[int, str, str]:
        """Returns the exit status, standard output and standard error."""
        if not _running.acquire(blocking=False):
            self._kernel.stop("A script may run four Python programs at once. Run them one after another.")
        try:
            self._execute(program)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            self._report(error, program)
        except Refused as refusal:
            self._stop(str(refusal))
        except monty.MontyCrashedError as error:
            if not self._ended.is_set():
                self._stop(f"Python crashed or ran out of memory ({error}). Work on less data, or use a device.")
        finally:
            _running.release()
        return self._status, self._output["stdout"].getvalue(), self._output["stderr"].getvalue()

    def end(self) -> None:
        """Any thread may call this."""
        with self._lock:
            self._ended.set()
            if self._pid is not None:
                with suppress(ProcessLookupError):
                    os.kill(self._pid, signal.SIGKILL)
            if self._nested:
                self._nested.cancel()

    def _execute(self, program: Program) -> None:
        policy = monty.OSPolicy(sleep="call_host", process_time="elapsed", timezone=zone_of(self._env).key)
        stdin = _Input(program.stdin, self._print)
        modules = {"gsv": self._gsv_module(), source.SYS_MODULE: self._sys_module(program)}
        names = {"input": stdin.line, **dict.fromkeys(("exit", "quit", source.EXIT), self._exit)}
        with (
            monty.Monty(binary_path=_binary(), min_processes=0, max_processes=1) as pool,
            pool.checkout(
                script_name=program.argv[0], limits=_LIMITS, os_policy=policy, external_modules=modules
            ) as session,
        ):
            with self._lock:
                if self._ended.is_set():
                    return
                self._pid = session.worker_pid
            try:
                session.feed_run(
                    source.respelled(program.code),
                    external_lookup=names,
                    print_callback=self._print,
                    cwd=self._cwd,
                    os=ProgramOS(self._shell.files, self._env, stdin.rest, self._print, self._ended),
                )
            finally:
                with self._lock:
                    self._pid = None

    def _gsv_module(self) -> ExternalModule:
        syscalls = Syscalls(self._shell, self._kernel)
        return ExternalModule({"call": syscalls.call, "mcp": syscalls.mcp, "shell": self._run_shell})

    def _sys_module(self, program: Program) -> ExternalModule:
        return ExternalModule(
            {
                "argv": program.argv,
                "exit": self._exit,
                "stdin": MontyFileHandle(STDIN, "r"),
                "stdout": MontyFileHandle(STDOUT, "w"),
                "stderr": MontyFileHandle(STDERR, "w"),
                "maxsize": 2**63 - 1,
                "platform": "monty",
                "version": "3.14.0 (Monty)",
                "version_info": monty.MontyNamedTuple("version_info", ("major", "minor", "micro"), (3, 14, 0)),
            }
        )

    def _run_shell(self, script: str, input: str = "") -> str:
        if not (isinstance(script, str) and isinstance(input, str)):
            raise TypeError("gsv.shell takes a script and its input as strings.")

        async def nested() -> Any:
            return await self._run_nested(script, self._cwd, self._env, input)

        self._nested = asyncio.run_coroutine_threadsafe(nested(), self._loop)
        result = self._nested.result()
        if self._kernel.refusal:
            raise SystemExit(f"{_STATUS}1")
        if result.error and not result.error.startswith("parse error"):
            self._stop(f"The script was stopped: {result.error}. Do the work in smaller pieces.")
        if result.exit_code or result.error:
            raise RuntimeError(f"Exit status {result.exit_code}: {(result.stderr or result.error or '').strip()}")
        if result.stdout_truncated:
            raise RuntimeError("The output is too long to return. Redirect it to a file, and open that.")
        self._print("stderr", result.stderr)
        return str(result.stdout)

    def _exit(self, status: object = None) -> NoReturn:
        raise SystemExit(f"{_STATUS}{int(status or 0) & 0xFF}" if isinstance(status, int | None) else str(status))

    def _print(self, stream: str, text: str) -> None:
        self._output[stream].write(text)
        if self._output[stream].tell() > MAX_OUTPUT_CHARS:
            self._stop(f"Python printed more than {MAX_OUTPUT_CHARS // 10**6} MB. Write it to a file instead.")

    def _stop(self, reason: str) -> NoReturn:
        """A limit ends the whole script, so that half of a program's work is not saved."""
        room = self._shell.script.max_output_bytes + 1
        self._kernel.send_output(*(output.getvalue()[:room].encode() for output in self._output.values()))
        self._kernel.stop(reason)

    def _report(self, error: monty.MontyRuntimeError | monty.MontySyntaxError, program: Program) -> None:
        cause = error.exception()
        if isinstance(cause, MemoryError):
            self._stop(f"Python ran out of memory ({MAX_MEMORY_BYTES // 2**20} MiB). Work on less data at a time.")
        if not isinstance(cause, SystemExit):
            self._status = 1
            self._print("stderr", _traceback(error, program))
            if isinstance(cause, ImportError | NotImplementedError):
                self._stop(str(Refused("this part of Python", "what `python --help` lists")))
        elif str(cause).startswith(_STATUS) and (number := str(cause).removeprefix(_STATUS)).isdecimal():
            self._status = int(number) & 0xFF
        elif str(cause):
            self._status = 1
            self._print("stderr", f"{cause}\n")


class _Input:
    """Standard input, which `input` takes by the line and `sys.stdin` whole."""

    def __init__(self, data: bytes, output: Callable[[str, str], None]) -> None:
        self._text, self._output = io.StringIO(data.decode()), output
        self._is_damaged = "\N{REPLACEMENT CHARACTER}".encode() in data  # bashkit's mark for bytes that are not UTF-8

    def rest(self) -> str:
        return self._checked().read()

    def line(self, prompt: object = "") -> str:
        self._output("stdout", str(prompt))
        if not (line := self._checked().readline()):
            raise EOFError("EOF when reading a line")
        return line.removesuffix("\n")

    def _checked(self) -> io.StringIO:
        if self._is_damaged:
            raise ValueError("Standard input is not UTF-8 text. Put it in a file, and open that in mode 'rb'.")
        return self._text


def _traceback(error: monty.MontyRuntimeError | monty.MontySyntaxError, program: Program) -> str:
    """Shows the lines as they were written, and not as they were respelled."""
    lines, shown = program.code.split("\n"), ["Traceback (most recent call last):\n"]
    for frame in error.traceback()[-_FRAMES_SHOWN:]:
        is_main = frame.filename.startswith("<python-input") or frame.filename == program.argv[0]
        text = "".join(lines[frame.line - 1 : frame.line]) if is_main else frame.source_line or ""
        name = program.argv[0] if is_main else frame.filename
        shown.append(f'  File "{name}", line {frame.line}, in {frame.function_name or "<module>"}\n')
        shown.append(f"    {text.strip()[:200]}\n")
    shown.append(error.display("type-msg") + "\n")
    return "".join(shown)
