from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.runtime.accounts import tokens
from gsv.runtime.accounts.passwords import Passwords
from gsv.services.people import accounts as account_calls
from gsv.services.people import disabling, setup
from gsv.services.people import tokens as token_calls


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    kernel.provide(Passwords(kernel.db))


SUBSYSTEM = Subsystem(
    tables=(account_calls.table, setup.table, token_calls.table),
    extensions=(disabling.HoldWhileDisabled(),),
    timers={tokens.EXPIRY_TIMER: tokens.expire},
    pruners=(tokens.prune,),
    start=_start,
)
