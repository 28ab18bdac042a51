"""id and groups. bashkit's own believe that everybody is user 1000."""

from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation


def id_(call: Invocation) -> None:
    options, operands = call.parse("ugGnr", {"user": "u", "group": "g", "groups": "G", "name": "n"})
    username, uid, gids = _account(call, operands)
    group_name = call.shell.names.groups.name
    if "u" in options:
        call.print(username if "n" in options else str(uid))
    elif "g" in options or "G" in options:
        call.print(" ".join(map(group_name if "n" in options else str, gids if "G" in options else gids[:1])))
    else:
        described = [f"{gid}({group_name(gid)})" for gid in gids]
        call.print(f"uid={uid}({username}) gid={described[0]} groups={','.join(described)}")


def groups(call: Invocation) -> None:
    _, operands = call.parse("", {})
    username, _, gids = _account(call, operands)
    call.print((f"{username} : " if operands else "") + " ".join(map(call.shell.names.groups.name, gids)))


def _account(call: Invocation, operands: list[str]) -> tuple[str, int, list[int]]:
    script, names = call.shell.script, call.shell.names
    if not operands:
        return script.username, script.uid, names.groups_of(script.username, script.gid)
    uid = names.users.number(operands[0])
    if uid is None or (gid := names.primary_group(uid)) is None:
        raise Failure(f"'{operands[0]}': no such user")
    return names.users.name(uid), uid, names.groups_of(names.users.name(uid), gid)
