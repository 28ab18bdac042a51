"""shell.exec on a device: starting a command, polling it, and giving it input."""

from functools import partial

from msgspec.structs import replace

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
from gsv.services.devices import effects, intents, sandbox, sessions
from gsv.services.devices.exchange import Exchange, OutcomeUnknown
from gsv.services.devices.intents import Intent
from gsv.services.devices.sessions import Ran, Session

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
    if intent := await intents.interrupted(kernel, caller):
        if intent.keep:
            return await sandbox.keep(kernel, caller, await intents.line_for(kernel, intent), intent)
        ran = await _run(kernel, None, intent)
    elif (held := sandbox.held_by(caller)) is not None:
        ran = held
    else:
        ran = await _run(kernel, *await (_continue if args.session_id else _launch)(kernel, caller, args, admit))
    if ran.output.staged and (finish := await sandbox.judge_changes(kernel, caller, ran, admit)):
        return finish
    if need := ran.output.need:  # it has changed nothing, so it can run again
        again = Exec(need.script, need.cwd, ran.device_id, need.timeout_ms, yield_ms=args.yield_ms, host=True)
        with sandbox.holding(ran, need.script):
            launched = await _launch(kernel, caller, again, admit, need.why)
        ran = await _run(kernel, *launched)
    return partial(_finish, ran, args.raw)


def _finish(ran: Ran, raw: bool, ctx: Context) -> ExecResult:
    sessions.advance(ctx.tx, ran.session_id, ran.output.cursor)
    intents.clear(ctx)
    return ran.result(raw)


async def _run(kernel: Kernel, exchange: Exchange | None, intent: Intent) -> Ran:
    request = intent.run
    assert request is not None
    try:
        output = await (exchange or await intents.line_for(kernel, intent)).act(request)
    except OutcomeUnknown as error:
        raise Unavailable(f"{error} If the command has survived, sessionId {request.session_id} polls it.") from error
    return Ran(intent.device_id, request.session_id, request.launch.cwd if request.launch else "", output)


async def _launch(kernel: Kernel, caller: Caller, args: Exec, admit: Admit, why: str = "") -> tuple[Exchange, Intent]:
    """`why` is what the sandbox lacked, for a command that has been tried there."""
    if len(args.input.encode()) > _MAX_SCRIPT_BYTES:
        raise Invalid(f"A script on a device may have {_MAX_SCRIPT_BYTES} bytes. Write it to a file, and run that.")
    exchange = await Exchange.open(kernel, caller, args.target, args.syscall)
    examined = await exchange.ask(driver.Examine(args.input, args.cwd or "."))
    timeout_ms = min(args.timeout or _DEFAULT_TIMEOUT_MS, _LONGEST_TIMEOUT_MS)
    launch, key = driver.Launch(args.input, examined.cwd, timeout_ms, 0, args.stdin), new_id("session")
    intent = Intent(exchange.device_id, exchange.hello.instance, driver.Run(key, key, launch, wait_ms=args.yield_ms))
    whole, parts = _actions(exchange, args, examined)
    launch.takes_input = not why
    if await sandbox.is_wanted(kernel, caller, exchange, args, examined, [whole, *parts]):
        if obstacle := (await exchange.ask(driver.Prepare())).obstacle:
            why = f"there is no sandbox ({obstacle.removesuffix('.')})"
        else:
            launch.sandboxed, launch.takes_input = True, False
    for action in (whole, *parts):
        action.reason = why

    def approve(ctx: Context) -> None:
        if launch.sandboxed:
            actions = [sandbox.confined(whole)]
        else:  # each command of a chain is judged on its own, unless a rule forbids the whole
            actions = [whole] if not parts or ctx.judge(whole).verdict == "deny" else parts
        with effects.declaring(ctx, *actions):
            exchange.raise_if(examined.failure)
        launch.credentials = not launch.sandboxed and _is_vouched_for(caller, actions)
        launch.max_output = Settings(ctx.tx)[keys.SHELL_MAX_OUTPUT]
        sessions.add(ctx.tx, caller, key, Session(intent.device_id, intent.instance, args.input), timeout_ms)
        intents.store(ctx, intent, f"the command was started on {exchange.device_id}")

    await admit(approve)
    return exchange, intent


def _is_vouched_for(caller: Caller, actions: list[Action]) -> bool:
    """A person typed the script, or has just approved it: a question about any part shows all of it."""
    approved = caller.process.approved if caller.process else frozenset()
    return caller.is_person or any(action.fingerprint() in approved for action in actions)


def _actions(exchange: Exchange, args: Exec, examined: driver.Examined) -> tuple[Action, list[Action]]:
    """Returns the whole script's, and those of its parts."""
    tags = {tag for part in examined.parts for tag in part.tags} | ({"unclassified"} if args.stdin else set())
    parts = [driver.Part(args.input, examined.cwd, sorted(tags)), *([] if args.stdin else examined.parts)]
    whole, *actions = (_action(exchange, args, examined, part) for part in parts)
    return whole, actions


def _action(exchange: Exchange, args: Exec, examined: driver.Examined, part: driver.Part) -> Action:
    """Its `effect` is where the whole script starts. An approval holds only within the script that was shown."""
    named: dict[str, object] = {"input": part.text, "cwd": part.cwd, "target": exchange.device_id}
    named |= {"credentials": args.credentials, "script": args.input}
    action = Action(Exec.syscall, named, part.text, frozenset({"remote", *part.tags}), examined.cwd, args.input)
    action.tags |= {"attached"} if exchange.hello.pid else set()
    action.must_ask = _why_only_a_person(exchange, args, examined, part)
    if not action.must_ask:
        action.scope = GrantScope("command", Exec.syscall, part.text, part.cwd, exchange.device_id)
        action.wider_scopes = (GrantScope("command", "*", args.input, target=exchange.device_id),)
        if part.program:
            anywhere = GrantScope("program", Exec.syscall, part.program, target=exchange.device_id)
            action.wider_scopes += (action.scope, anywhere)
            action.wider_scopes += (GrantScope("command", "*", part.text, target=exchange.device_id),)
            if exchange.hello.pid:
                action.scope = replace(anywhere, folder=part.cwd)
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
