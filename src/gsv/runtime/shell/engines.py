"""Which shell runs the native scripts."""

from typing import Literal

from gsv.base.sandbox import bubblewrap
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.protocol.errors import Unavailable

Engine = Literal["real", "emulated"]


def chosen(settings: Settings) -> Engine:
    """Call this off the event loop, since the first call tries a sandbox."""
    wanted = settings[keys.SHELL_ENGINE]
    return "real" if wanted == "real" or (wanted == "auto" and not bubblewrap.obstacle()) else "emulated"


def require_working(engine: Engine) -> None:
    if engine == "real" and (obstacle := bubblewrap.obstacle()):
        raise Unavailable(f"config/shell/engine is `real`, which does not work here. {obstacle}")
