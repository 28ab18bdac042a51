"""`gsv config`, which with `--local` handles this machine's own settings."""

from argparse import Namespace

from gsv.base.commands import config
from gsv.base.commands.declare import Action, Handler, flag, subcommands
from gsv.base.home import DEFAULT_LISTEN, Home, parse_listen
from gsv.cli.host import Host
from gsv.client.target import normal_url
from gsv.protocol.config import ConfigEntry, ConfigResult
from gsv.protocol.errors import Invalid

_DEFAULTS = {"listen": DEFAULT_LISTEN, "tls": "off", "url": None}


def _entries(key: str) -> ConfigResult:
    settings = Home().read_settings()
    stored = {name: getattr(settings, name) for name in ([_known(key)] if key else _DEFAULTS)}
    return ConfigResult([ConfigEntry(k, v or _DEFAULTS[k], k if v else "default") for k, v in stored.items()])


def _known(key: str) -> str:
    if key not in _DEFAULTS:
        raise Invalid(f"{key!r} is not a local setting. They are {', '.join(_DEFAULTS)}.")
    return key


def _store(host: Host, key: str, value: str | None) -> None:
    home = Home()
    settings = home.read_settings()
    setattr(settings, _known(key), value)
    home.write_settings(settings)
    host.report(_entries(key), "")
    if key != "url" and home.running_kernel():
        host.note("It takes effect after `gsv kernel restart`.")


def _get(host: Host, args: Namespace) -> None:
    config.report_config(host, args.key, _entries(args.key))


def _set(host: Host, args: Namespace) -> None:
    value = host.text_or_stdin(args.value).strip()
    if _known(args.key) == "url":
        value = normal_url(value)
    elif args.key == "listen":
        parse_listen(value)
    elif value not in ("on", "off"):
        raise Invalid(f"tls is on or off, not {value!r}.")
    _store(host, args.key, value)


def _unset(host: Host, args: Namespace) -> None:
    _store(host, args.key, None)


def _or_local(shared: Action, local: Handler) -> Action:
    return shared._replace(run=lambda host, args: (local if args.local else shared.run)(host, args))


CONFIG = subcommands(
    {
        "get": _or_local(config.get, _get),
        "set": _or_local(config.set_key, _set),
        "unset": _or_local(config.unset, _unset),
    },
    options=(flag("--local", help="this machine's settings instead: listen, tls and url"),),
)
