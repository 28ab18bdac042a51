"""/etc: the accounts that the caller may know of."""

from gsv.kernel import accounts
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.runtime.fs.live.tree import LiveDir, LiveFile, LiveMount, fixed


def _root(ctx: Context) -> LiveDir:
    def known() -> list[accounts.Account]:
        return accounts.everyone(ctx.tx) if ctx.caller.is_root else accounts.known_to(ctx.tx, ctx.caller.owner.uid)

    def passwd() -> str:
        return "".join(
            f"{a.username}:x:{a.uid}:{a.uid}:{a.gecos.replace(':', ';')}:{a.home}:/bin/bash\n" for a in known()
        )

    def group() -> str:
        everyone = known()
        lines = [f"users:x:{accounts.USERS_GID}:{','.join(a.username for a in everyone if a.uid)}\n"]
        for account in everyone:
            members = (
                a.username
                for a in everyone
                if a != account and (a.owner_uid == account.uid or a.uid == account.owner_uid)
            )
            lines.append(f"{account.username}:x:{account.uid}:{','.join(members)}\n")
        return "".join(lines)

    hostname = LiveFile(lambda: Settings(ctx.tx)[keys.SERVER_NAME] + "\n")
    return fixed({"passwd": LiveFile(passwd), "group": LiveFile(group), "hostname": hostname})


ETC = LiveMount("etc", _root)
