from contextlib import AsyncExitStack

from gsv.accounts import tokens
from gsv.accounts.passwords import Passwords
from gsv.admin import accounts as account_calls
from gsv.admin import disabling
from gsv.admin import tokens as token_calls
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    kernel.provide(Passwords(kernel.db))


SUBSYSTEM = Subsystem(
    tables=(account_calls.table, token_calls.table),
    extensions=(disabling.HoldWhileDisabled(),),
    timers={tokens.EXPIRY_TIMER: tokens.expire},
    pruners=(tokens.prune,),
    start=_start,
)
