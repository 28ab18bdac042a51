from gsv.kernel.store.transaction import Tx
from gsv.protocol.doctor import Check
from gsv.runtime.shell import status


def shell(tx: Tx) -> Check:
    found = status.current(tx)
    if found.obstacle and found.engine == "real":
        finding = "No script can run, since config/shell/engine is `real`, which does not work here."
        return Check("shell", "problem", finding, found.obstacle)
    if found.obstacle:
        return Check("shell", "warning", "Scripts run in the emulated shell, which is limited.", found.obstacle)
    if found.engine == "emulated":
        return Check("shell", "ok", "Scripts run in the emulated shell, as config/shell/engine says.")
    return Check("shell", "ok", "Scripts run in real bash, confined by bubblewrap.")
