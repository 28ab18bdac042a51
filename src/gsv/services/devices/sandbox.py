"""Commands that run in a device's sandbox with no question, and are then judged by what they changed."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.judge import OUTPUT_FOLLOWS, ApprovalNeeded
from gsv.kernel.approval.presets import Preset
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Admit, Finish
from gsv.protocol import driver
from gsv.protocol.errors import Conflict
from gsv.protocol.oversight import GrantScope
from gsv.protocol.phrases import plain_path
from gsv.protocol.shell import Exec, ExecResult
from gsv.services.devices import effects, intents, sessions
from gsv.services.devices import fs as device_fs
from gsv.services.devices.exchange import Exchange
from gsv.services.devices.intents import Intent
from gsv.services.devices.sessions import Ran

_REPORTED_CHARS = 8000


def confined(action: Action) -> Action:
    """It keeps its other tags, so a policy that does not know this one judges it as before."""
    plain = replace(action, must_ask=None, scope=None, wider_scopes=(), remembered=False)
    return replace(plain, tags=action.tags | {"sandboxed"}, effect=f"sandboxed {action.effect}")


async def is_wanted(
    kernel: Kernel, caller: Caller, exchange: Exchange, args: Exec, examined: driver.Examined, actions: list[Action]
) -> bool:
    """The sandbox serves where a policy prefers it. In the app it also serves where none is asked, for undo."""
    if caller.process is None or caller.in_shell or args.host or args.credentials or args.stdin or args.raw:
        return False
    if not examined.fits_sandbox or examined.failure:
        return False
    in_app = exchange.hello.pid and any(isinstance(policy, Preset) for policy in caller.policies)

    def is_allowed(tx: Tx) -> bool:
        ctx = Context(tx, caller)
        if any(ctx.judge(confined(action)).verdict != "auto" for action in actions):
            return False
        on_host = (replace(action, must_ask=None) for action in actions[1:])
        return bool(in_app) or any(ctx.judge(action).verdict != "auto" for action in on_host)

    return await kernel.db.read(is_allowed)


def held_by(caller: Caller) -> Ran | None:
    """Returns the run that the call's question was about. What a native script holds is its own."""
    held = caller.process and not caller.in_shell and caller.process.held
    return msgspec.msgpack.decode(held, type=Ran) if held else None


@contextmanager
def holding(ran: Ran, script: str) -> Iterator[None]:
    """Makes a question in the block go on from this run, once it is approved."""
    try:
        yield
    except ApprovalNeeded as question:
        question.held, question.script = msgspec.msgpack.encode(ran), script
        question.report = "a trial in the sandbox, which left the folder as it was"
        if text := ran.output.text[-_REPORTED_CHARS:].rstrip():
            question.report += OUTPUT_FOLLOWS + text
        raise


async def judge_changes(kernel: Kernel, caller: Caller, ran: Ran, admit: Admit) -> Finish | None:
    """Has the changes judged and made. If they cannot be, it gives the output a need instead."""
    exchange, staged = await Exchange.open(kernel, caller, ran.device_id, Exec.syscall), ran.output.staged
    assert staged is not None

    def are_outputs_free(tx: Tx) -> bool:
        ctx = Context(tx, caller)
        return all(ctx.judge(_write(exchange, place)).verdict == "auto" for place in staged.outputs)

    reviewed = await exchange.ask(driver.Review(ran.session_id, await kernel.db.read(are_outputs_free)))
    if reviewed.need:
        ran.output.need, ran.output.staged = reviewed.need, None
        return None
    blobs = await device_fs.blobs_for(kernel, caller, changes := reviewed.changes)
    result = msgspec.json.encode(replace(ran.result(), notes=ran.output.notes + reviewed.notes))
    request = driver.Keep(new_id("call"), ran.session_id)
    intent = Intent(ran.device_id, exchange.hello.instance, None, None, result, request, list(map(_bare, changes)))

    def approve(ctx: Context) -> None:
        actions = [_change(exchange, change) for change in changes]
        with effects.declaring(ctx, *actions, *(_write(exchange, place) for place in reviewed.unrecorded)):
            effects.remember(ctx, exchange, changes, blobs, merges=True)
        sessions.advance(ctx.tx, ran.session_id, ran.output.cursor)
        intents.store(ctx, intent, f"the command ran, and its changes were sent to {ran.device_id}")

    with holding(ran, staged.script):
        await admit(approve)
    return await keep(kernel, caller, exchange, intent)


async def keep(kernel: Kernel, caller: Caller, exchange: Exchange, intent: Intent) -> Finish:
    """After a failure other than a conflict some changes may have been made, so their record stays for undo."""
    assert intent.keep is not None
    try:
        await exchange.act(intent.keep)
    except Conflict as error:
        await kernel.db.write(lambda tx: effects.take_back(Context(tx, caller), exchange, intent.recorded, merges=True))
        raise Conflict(f"{error} None of the command's changes were made.") from error

    def finish(ctx: Context) -> ExecResult:
        intents.clear(ctx)
        return msgspec.json.decode(intent.result, type=ExecResult)

    return finish


def _bare(change: driver.Change) -> driver.Change:
    before, after = (version and replace(version, data=None) for version in (change.before, change.after))
    return replace(change, before=before, after=after)


def _write(exchange: Exchange, place: driver.Place) -> Action:
    action = effects.file_action(exchange, "fs.write", place)
    action.tags |= {"mutating"}
    return _in_plain_words(action, place.path)


def _change(exchange: Exchange, change: driver.Change) -> Action:
    """A diff shows neither a link nor a mode."""
    action, after = effects.change_action(exchange, change, "fs.write"), change.after
    name = plain_path(change.place.path.removeprefix(f"{exchange.hello.workspace}/"))
    if after and after.kind == "link":
        action.detail = f"link {name} to {plain_path(after.ref)}"
    elif after and change.before and change.sets_mode and after.kind == change.before.kind:
        action.detail = f"change the mode of {name} from {change.before.mode:o} to {after.mode:o}"
    return _in_plain_words(action, change.place.path)


def _in_plain_words(action: Action, path: str) -> Action:
    """A commit writes many files, of which only the references tell a person anything."""
    if record := driver.GIT_RECORD.fullmatch(path):
        folder = record["folder"]
        action.wording = "change git's index or history"
        action.scope = GrantScope("folder", action.syscall, f"{folder}/**", target=action.target)
        if not path.startswith((f"{folder}/refs/", f"{folder}/HEAD", f"{folder}/COMMIT_EDITMSG")):
            action.versions = None
            action.detail = "delete some of git's records" if "destructive" in action.tags else "update git's records"
    return action
