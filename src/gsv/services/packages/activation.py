"""Turning an approved manifest into ordinary accounts, shares, grants, schedules and processes, and back."""

import shlex
from itertools import count

from msgspec.structs import replace

from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.approval import grants
from gsv.kernel.context import Context
from gsv.kernel.events import CredentialsEnded
from gsv.kernel.store.columns import dump
from gsv.kernel.store.transaction import Tx
from gsv.protocol import proc, sched
from gsv.protocol.errors import Conflict
from gsv.protocol.packages import Manifest
from gsv.runtime.accounts import creation
from gsv.runtime.fs import nodes
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.workspace import Workspace
from gsv.runtime.process.state import retirement
from gsv.runtime.process.syscalls.grants import scopes_of
from gsv.runtime.process.syscalls.proc import spawn
from gsv.services.packages import records
from gsv.services.packages.confinement import declared_folders
from gsv.services.packages.manifest import grant_of
from gsv.services.packages.records import Package, Timing
from gsv.services.schedules import authoring, occurrences, schedules
from gsv.services.schedules import syscalls as sched_calls
from gsv.services.schedules.removal import remove_schedule

_PERSONA = "context.d/05-package.md"


def script_of(package: Package, manifest: Manifest, command: str, arguments: list[str]) -> str:
    given = f"set -- {shlex.join(arguments)}\n" if arguments else ""
    return f"export PKG_DIR={package.approved_folder}\n{given}{manifest.commands[command].run}"


def activate(ctx: Context, package: Package) -> Package:
    """The package must be approved, and not active."""
    tx, state = ctx.tx, replace(package.state, enabled=True)
    assert state.approval is not None
    manifest, package = state.approval.manifest, records.save(tx, package.repo, state)
    members = _equip_accounts(ctx, package, manifest)
    scopes = [scope for typed in manifest.allow for scope in scopes_of(ctx, grant_of(typed))]
    given = [grants.add(tx, it.uid, scope, None, None).grant_id for it in members.values() for scope in scopes]
    schedule_ids = {name: _add_schedule(ctx, package, manifest, name, members) for name in manifest.schedules}
    for name, app in manifest.apps.items():
        task = proc.Assignment([proc.ContextFile(name, app.prompt)], auto_start=True)
        spawn(ctx, proc.Spawn(members[app.agent].username, "app", f"{package.name}/{name}", assignment=task))
    return records.save(tx, package.repo, replace(state, schedule_ids=schedule_ids, grant_ids=given))


def deactivate(ctx: Context, package: Package) -> Package:
    tx, state = ctx.tx, package.state
    if (manifest := package.running) is None:
        return package
    timings = {}
    for name, schedule_id in state.schedule_ids.items():
        if schedule := schedules.readable(tx, schedule_id):
            timings[name] = _timing(ctx, schedule, manifest.schedules[name].cron)
        remove_schedule(tx, schedule_id, archive=True)
    for grant_id in state.grant_ids:
        grants.revoke(tx, grant_id)
    for account in records.accounts_of(tx, package).values():
        for schedule in schedules.select_with_damage(tx, "uid = ?", account.uid)[0]:  # others made these
            if schedule.author.is_person:
                sched_calls.update(ctx, sched.Update(schedule.id, {"enabled": False}))
            else:
                remove_schedule(tx, schedule.id, archive=True)
        retirement.kill_processes(tx, account, archive=True)
        _set_capabilities(tx, account, [])
        nodes.delete_tree(tx, f"{account.home}/{_PERSONA}")
        for mount in declared_folders(manifest, ctx.caller.owner):
            tx.run("DELETE FROM shares WHERE path = ? AND uid = ?", mount.path, account.uid)
    return records.save(tx, package.repo, replace(state, enabled=False, schedule_ids={}, grant_ids=[], timings=timings))


def _timing(ctx: Context, schedule: schedules.Schedule, declared_cron: str) -> Timing:
    expression = schedule.plan.expression
    as_declared = expression == occurrences.fixed(sched.Cron(declared_cron), authoring.own_zone(ctx), 0)
    is_kept = not as_declared and not isinstance(expression, sched.At)
    return Timing(expression if is_kept else None, schedule.plan.enabled or schedule.paused is not None)


def _set_capabilities(tx: Tx, account: Account, capabilities: list[str]) -> None:
    tx.run("UPDATE accounts SET capabilities = ? WHERE uid = ?", dump(capabilities), account.uid)
    tx.emit(CredentialsEnded(uid=account.uid))  # an open connection would keep the old ones


def _equip_accounts(ctx: Context, package: Package, manifest: Manifest) -> dict[str, Account]:
    tx, files, existing = ctx.tx, Workspace(ctx), records.accounts_of(ctx.tx, package)
    members = {agent: existing.get(agent) or _new_account(ctx, package, agent) for agent in ("", *manifest.agents)}
    folders = declared_folders(manifest, ctx.caller.owner)
    with file_errors():
        for mount in folders:
            files.mkdir(mount.path, parents=True)
            if files.locate(mount.path).path != mount.path:
                raise Conflict(f"{mount.path} leads elsewhere through a link, so it is not shared. Remove the link.")
        for name, agent in manifest.agents.items():
            path = f"{members[name].home}/{_PERSONA}"
            files.mkdir(path.rpartition("/")[0], parents=True)
            if files.locate(path).path != path:
                raise Conflict(f"{path} leads elsewhere through a link. Remove the link.")
            files.write(path, agent.prompt.encode())
        commit(files)
    for name, account in members.items():
        own = manifest.agents[name].capabilities if name else None
        _set_capabilities(tx, account, manifest.capabilities if own is None else own)
        tx.run_many(
            "INSERT INTO shares VALUES (?, ?, ?) ON CONFLICT (path, uid) DO UPDATE SET writable = excluded.writable",
            [(mount.path, account.uid, mount.writable) for mount in folders],
        )
    return members


def _new_account(ctx: Context, package: Package, agent: str) -> Account:
    """Its name ends in the owner's uid, so that it tells nothing of other people's packages."""
    tx, owner = ctx.tx, ctx.caller.owner
    stem = f"{package.name}-{agent}".strip("-")
    endings = (f"-{owner.uid}-{number}" if number > 1 else f"-{owner.uid}" for number in count(1))
    names = (stem[: 32 - len(ending)] + ending for ending in endings)
    name = next(name for name in names if not accounts.find(tx, name))
    account = creation.create_agent(tx, owner, name, f"Package {package.name}#{agent}".rstrip("#"), capabilities=[])
    tx.run("INSERT INTO package_accounts VALUES (?, ?, ?)", account.uid, package.repo.id, agent)
    return account


def _add_schedule(ctx: Context, package: Package, manifest: Manifest, name: str, members: dict[str, Account]) -> str:
    declared, timing = manifest.schedules[name], package.state.timings.get(name, Timing(None, True))
    run_as = members[declared.agent].username
    target: sched.Target = (
        sched.SpawnTarget(declared.prompt, run_as)
        if declared.prompt
        else sched.CommandTarget(script_of(package, manifest, declared.command, []), run_as)
    )
    wanted = sched.Add(
        f"{package.name}/{name}",
        timing.expression or sched.Cron(declared.cron),
        target,
        description=f"From the package {package.name}",
        enabled=timing.enabled,
        allow=[grant_of(typed) for typed in declared.allow],
    )
    return sched_calls.add(ctx, wanted).id
