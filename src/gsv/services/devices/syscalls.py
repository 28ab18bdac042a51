from msgspec.structs import replace

from gsv.kernel import accounts, targets
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.protocol import apps, devices
from gsv.protocol.calls import Result
from gsv.protocol.devices import DeviceInfo, DeviceResult
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.remedies import Remedy
from gsv.runtime.accounts import tokens
from gsv.services.devices import registry, sessions
from gsv.services.devices.connected import DeviceRemoved
from gsv.services.devices.exchange import Exchange

table = Table()


def _with_shares(ctx: Context, device: DeviceInfo) -> DeviceInfo:
    """Only the owner learns who else uses it."""
    if not _owns(ctx, device):
        return device
    sql = "SELECT username FROM device_shares JOIN accounts USING (uid) WHERE device_id = ? ORDER BY username"
    return replace(device, shared_with=ctx.tx.column(sql, device.device_id))


def _owns(ctx: Context, device: DeviceInfo) -> bool:
    return device.owner == ctx.caller.owner.username or ctx.caller.is_root


def _owned(ctx: Context, device_id: str) -> DeviceInfo:
    if not _owns(ctx, device := registry.find(ctx.tx, ctx.caller, device_id)):
        raise Forbidden(f"{device_id} is only shared with you. Ask its owner, {device.owner}.")
    return device


def _described(ctx: Context, device_id: str) -> DeviceResult:
    return DeviceResult(_with_shares(ctx, registry.find(ctx.tx, ctx.caller, device_id)))


@table.read()
def list_devices(ctx: Context, args: devices.ListDevices) -> devices.DevicesResult:
    usable = targets.usable_by(ctx.tx, ctx.caller)
    return devices.DevicesResult([_with_shares(ctx, device) for device in usable if device.online or not device.pid])


@table.read(subject=lambda args: args.device_id)
def get_device(ctx: Context, args: devices.GetDevice) -> DeviceResult:
    return _described(ctx, args.device_id)


@table.write(who="people", subject=lambda args: args.device_id)
def update_device(ctx: Context, args: devices.UpdateDevice) -> DeviceResult:
    ctx.tx.run(
        "UPDATE devices SET label = COALESCE(?, label), description = COALESCE(?, description) WHERE device_id = ?",
        *(args.label, args.description, _owned(ctx, args.device_id).device_id),
    )
    return _described(ctx, args.device_id)


@table.write(
    who="people", subject=lambda args: f"{args.device_id} {'with' if args.shared else 'not with'} {args.account}"
)
def share_device(ctx: Context, args: devices.ShareDevice) -> DeviceResult:
    tx, device, person = ctx.tx, _owned(ctx, args.device_id), accounts.find(ctx.tx, args.account)
    if person is None or person.kind != "human" or person.username == device.owner:
        raise Invalid(f"{args.account[:100]!r} is not another person. A share covers that person's agents too.")
    if device.pid:
        raise Invalid(
            f"{device.device_id} belongs to one conversation.",
            remedy=Remedy("Share a device from `gsv device run` instead.", "Share a paired device instead."),
        )
    if args.shared:
        tx.run("INSERT INTO device_shares VALUES (?, ?) ON CONFLICT DO NOTHING", device.device_id, person.uid)
    else:
        tx.run("DELETE FROM device_shares WHERE device_id = ? AND uid = ?", device.device_id, person.uid)
        sessions.end_of_person(tx, device.device_id, person.uid)
    return _described(ctx, args.device_id)


@table.write(who="people", subject=lambda args: args.device_id)
def remove_device(ctx: Context, args: devices.RemoveDevice) -> Result:
    tx, device = ctx.tx, _owned(ctx, args.device_id)
    tx.emit(DeviceRemoved(device.device_id))
    registry.forget(tx, device.device_id)
    bound = "allowed_device_id = ? AND owner_uid = ?"
    for token in tokens.select(tx, bound, device.device_id, accounts.get(tx, device.owner).uid):
        tokens.revoke(tx, token.token_id)
    return Result()


@table.task(changes=False, subject=lambda args: args.target)
async def survey(kernel: Kernel, caller: Caller, args: apps.Survey) -> Finish:
    result = await (await Exchange.open(kernel, caller, args.target, args.syscall)).ask(args)
    return lambda ctx: result
