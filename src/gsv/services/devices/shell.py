"""shell.exec on a device: starting a command, polling it, and giving it input."""

from functools import partial

from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import driver
from gsv.protocol.errors import Invalid, Unavailable
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import GrantScope
from gsv.protocol.shell import INTERRUPT, Exec, ExecResult
from gsv.services.devices import effects, intents, sessions
from gsv.services.devices.exchange import Exchange, OutcomeUnknown
from gsv.services.devices.intents import Intent
from gsv.services.devices.sessions import Session

table = Table()

_DEFAULT_TIMEOUT_MS = 300_000
_LONGEST_TIMEOUT_MS = 24 * 3_600_000
_MAX_SCRIPT_BYTES = 120_000  # Linux takes 128 KiB in one argument
_EXPOSES_KERNEL = "a command on the kernel's own host, where it cannot be confined; `--unconfined` lifts this"
_CANNOT_HIDE = "a command on a device that cannot keep credentials from it; `--unconfined` lifts this"
_TOO_OLD = "a command on a device whose gsv is too old to keep credentials from it; upgrade gsv there"
_WANTS_CREDENTIALS = "a command that would use your keys and logins"
_HAS_CREDENTIALS = "input for a command that can use your keys and logins"


@table.on_device(subject=lambda args: args.input or f"poll {args.session_id}")
async def execute(kernel: Kernel, caller: Caller, args: Exec, admit: Admit) -> Finish:
    exchange = None
    if (intent := await intents.interrupted(kernel, caller)) is None:
        exchange, intent = await (_continue if args.session_id else _launch)(kernel, caller, args, admit)
    request = intent.run
    assert request is not None
    try:
        output = await (exchange or await intents.line_for(kernel, intent)).act(request)
    except OutcomeUnknown as error:
        raise Unavailable(f"{error} If the command has survived, sessionId {request.session_id} polls it.") from error

    def finish(ctx: Context) -> ExecResult:
        sessions.advance(ctx.tx, request.session_id, output.cursor)
        intents.clear(ctx)
        return _result(request, output, args.raw)

    return finish


async def _launch(kernel: Kernel, caller: Caller, args: Exec, admit: Admit) -> tuple[Exchange, Intent]:
    if len(args.input.encode()) > _MAX_SCRIPT_BYTES:
        raise Invalid(f"A script on a device may have {_MAX_SCRIPT_BYTES} bytes. Write it to a file, and run that.")
    exchange = await Exchange.open(kernel, caller, args.target, args.syscall)
    examined = await exchange.ask(driver.Examine(args.input, args.cwd or "."))
    timeout_ms = min(args.timeout or _DEFAULT_TIMEOUT_MS, _LONGEST_TIMEOUT_MS)
    launch, key = driver.Launch(args.input, examined.cwd, timeout_ms, 0, args.stdin), new_id("session")
    intent = Intent(exchange.device_id, exchange.hello.instance, driver.Run(key, key, launch, wait_ms=args.yield_ms))

    def approve(ctx: Context) -> None:
        actions = _actions(ctx, exchange, args, examined)
        with effects.declaring(ctx, *actions):
            exchange.raise_if(examined.failure)
        launch.credentials = _is_vouched_for(caller, actions)
        launch.max_output = Settings(ctx.tx)[keys.SHELL_MAX_OUTPUT]
        sessions.add(ctx.tx, caller, key, Session(intent.device_id, intent.instance, args.input), timeout_ms)
        intents.store(ctx, intent, f"the command was started on {exchange.device_id}")

    await admit(approve)
    return exchange, intent


def _is_vouched_for(caller: Caller, actions: list[Action]) -> bool:
    """A person typed the script, or has just approved it: a question about any part shows all of it."""
    approved = caller.process.approved if caller.process else frozenset()
    return caller.is_person or any(action.fingerprint() in approved for action in actions)


def _actions(ctx: Context, exchange: Exchange, args: Exec, examined: driver.Examined) -> list[Action]:
    """Each command of a chain is judged on its own, unless a rule forbids the whole."""
    tags = {tag for part in examined.parts for tag in part.tags} | ({"unclassified"} if args.stdin else set())
    whole = _action(exchange, args, examined, driver.Part(args.input, examined.cwd, sorted(tags)))
    if ctx.judge(whole).verdict == "deny" or args.stdin or not examined.parts:
        return [whole]
    return [_action(exchange, args, examined, part) for part in examined.parts]


def _action(exchange: Exchange, args: Exec, examined: driver.Examined, part: driver.Part) -> Action:
    """Its `effect` is where the whole script starts. An approval holds only within the script that was shown."""
    named: dict[str, object] = {"input": part.text, "cwd": part.cwd, "target": exchange.device_id}
    named |= {"credentials": args.credentials, "script": args.input}
    action = Action(Exec.syscall, named, part.text, frozenset({"remote", *part.tags}), examined.cwd, args.input)
    action.must_ask = _why_only_a_person(exchange, args, examined, part)
    if not action.must_ask:
        action.scope = GrantScope("command", Exec.syscall, part.text, part.cwd, exchange.device_id)
        action.wider_scopes = (GrantScope("command", "*", args.input, target=exchange.device_id),)
    return action


def _why_only_a_person(exchange: Exchange, args: Exec, examined: driver.Examined, part: driver.Part) -> str | None:
    if _exposes_kernel(exchange):
        return _EXPOSES_KERNEL
    if args.credentials:
        return _WANTS_CREDENTIALS
    if not examined.can_withhold:
        return _TOO_OLD
    return _CANNOT_HIDE if exchange.hello.confinement == "unavailable" and "unclassified" in part.tags else None


async def _continue(kernel: Kernel, caller: Caller, args: Exec, admit: Admit) -> tuple[Exchange, Intent]:
    session_id = str(args.session_id)
    session = await kernel.db.read(partial(sessions.find, caller=caller, session_id=session_id))
    if args.target not in (NATIVE_TARGET, session.device_id):
        raise Invalid(f"That session is on {session.device_id}, not {args.target[:100]!r}. Leave target out.")
    exchange = await Exchange.open(kernel, caller, session.device_id, args.syscall)
    if exchange.hello.instance != session.instance:
        raise OutcomeUnknown(f"The device {exchange.device_id} has restarted since that command began")
    request = driver.Run(new_id("call"), session_id, None, args.input, session.cursor, args.yield_ms)
    intent = Intent(exchange.device_id, exchange.hello.instance, request)

    if args.input in ("", INTERRUPT):
        return exchange, intent
    listening = await exchange.ask(driver.CheckInput(session_id))

    def approve(ctx: Context) -> None:
        ctx.declare(_input_action(exchange, session_id, session, args.input, listening.has_credentials))
        intents.store(ctx, intent, f"the input was sent to {exchange.device_id}")

    await admit(approve)
    return exchange, intent


def _input_action(exchange: Exchange, session_id: str, session: Session, text: str, has_credentials: bool) -> Action:
    """Input may be anything to the program that reads it, such as commands to a shell."""
    tags = frozenset({"remote", "unclassified"})
    named = {"input": text, "sessionId": session_id, "target": exchange.device_id}
    action = Action(Exec.syscall, named, f"input for `{session.script}`: {text}", tags)
    if _exposes_kernel(exchange):
        action.must_ask = _EXPOSES_KERNEL
    elif has_credentials:
        action.must_ask = _HAS_CREDENTIALS
    elif exchange.hello.confinement == "unavailable":
        action.must_ask = _CANNOT_HIDE
    else:
        action.scope = GrantScope("command", Exec.syscall, f"input for {session_id}", target=exchange.device_id)
    return action


def _exposes_kernel(exchange: Exchange) -> bool:
    return exchange.hello.confinement not in ("landlock", "unconfined") and exchange.is_on_kernel_host


def _result(request: driver.Run, output: driver.Output, raw: bool) -> ExecResult:
    is_running = output.exit_code is None
    return ExecResult(
        status="running" if is_running else "failed" if output.exit_code or output.stopped else "completed",
        exit_code=output.exit_code,
        output="" if raw else output.text,
        error=None if is_running else output.stopped,
        truncated=output.truncated,
        cwd=request.launch.cwd if request.launch else "",
        stdout=output.text.encode() if raw else None,
        stderr=b"" if raw else None,
        session_id=request.session_id if is_running else None,
        notes=output.notes,
    )
