"""sys.setup: the first person's name, the passwords and the model, in one call."""

from gsv.kernel import accounts
from gsv.kernel.accounts import FIRST_PERSON_UID, ROOT_UID
from gsv.kernel.caller import Caller
from gsv.kernel.config import access, keys
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.protocol import accounts as calls
from gsv.runtime.accounts import passwords
from gsv.services.people import people
from gsv.services.people.accounts import PRIVILEGED, hashed, info_of

table = Table()


@table.task(who="administrators", tags=PRIVILEGED, subject=lambda args: args.username or "")
async def setup(kernel: Kernel, caller: Caller, args: calls.Setup) -> Finish:
    hashes = {
        FIRST_PERSON_UID: await hashed(kernel, args.password),
        ROOT_UID: await hashed(kernel, args.root_password),
    }

    def finish(ctx: Context) -> calls.AccountInfo:
        person, ai = accounts.get(ctx.tx, FIRST_PERSON_UID), args.ai or calls.AiSetup()
        if args.username not in (None, person.username):
            people.rename(ctx.tx, person, str(args.username))
        for uid, password_hash in hashes.items():
            if password_hash:
                passwords.store_hash(ctx.tx, uid, password_hash, caller)
        for key, value in ((keys.PROVIDER, ai.provider), (keys.MODEL, ai.model), (keys.API_KEY, ai.api_key)):
            if value is not None:
                access.write(ctx.tx, caller, f"config/{key.name}", value)
        return info_of(ctx.tx, caller, person.uid)

    return finish
