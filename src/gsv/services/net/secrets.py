"""Secrets that are bound to one host. The person says where one goes, so no agent can have it published or echoed."""

from msgspec import Struct
from yarl import URL

from gsv.base.scrubbing import SHORTEST_SECRET, Scrubber
from gsv.kernel.addresses import web_url
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.headers import check_header
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.protocol import net
from gsv.protocol.calls import Result
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Invalid, LimitReached, NotFound
from gsv.protocol.remedies import see
from gsv.services.packages.confinement import declared_secrets

table = Table()

_USUAL_HEADER = "Authorization: Bearer {}"
_MOST_SECRETS = 200


class Secret(Struct, frozen=True):
    name: str
    origin: str
    header: str | None
    query: str | None
    value: str

    def belongs_to(self, url: URL) -> bool:
        return str(url.origin()) == self.origin

    def added_to(self, url: URL, headers: dict[str, str]) -> tuple[URL, dict[str, str]]:
        if self.query:
            return url.without_query_params(self.query).extend_query({self.query: self.value}), headers
        name, value = self.as_header()
        return url.with_user(None), headers | {name.title(): value}

    def as_header(self) -> tuple[str, str]:
        name, _, template = (self.header or "").partition(":")
        return name.strip(), template.strip().replace("{}", self.value)


def of_owner(tx: Tx, owner_uid: int) -> list[Secret]:
    sql = "SELECT name, origin, header, query, value FROM net_secrets WHERE owner_uid = ? ORDER BY name"
    return [Secret(*row) for row in tx.all(sql, owner_uid)]


def usable_by(tx: Tx, caller: Caller) -> list[Secret]:
    allowed = declared_secrets(tx, caller.account)
    return [secret for secret in of_owner(tx, caller.owner.uid) if allowed is None or secret.name in allowed]


def named(secrets: list[Secret], name: str) -> Secret:
    for secret in secrets:
        if secret.name == name:
            return secret
    raise NotFound(
        f"There is no secret {name!r}.{nearest(name, (s.name for s in secrets))}", remedy=see("secret list", "secrets")
    )


def scrubber_for(secrets: list[Secret], url: URL) -> Scrubber:
    """Scrubs every secret bound to the host, since it may show one that an earlier request gave it."""
    return Scrubber(secret.value for secret in secrets if URL(secret.origin).host == url.host)


def _shown(secrets: list[Secret]) -> net.SecretsResult:
    return net.SecretsResult([net.SecretInfo(s.name, s.origin, s.header, s.query) for s in secrets])


def _checked(args: net.SetSecret) -> Secret:
    url = web_url(args.host if "://" in args.host else f"https://{args.host}")
    if url.path_qs != "/" or url.user:
        raise Invalid(f"A secret is bound to a whole host. Give only {url.origin()}.")
    value = args.value.strip()
    if len(value) < SHORTEST_SECRET or not value.isprintable():
        raise Invalid(f"A secret must be one line of {SHORTEST_SECRET} characters or more. Nothing was stored.")
    if args.header and args.query:
        raise Invalid("A secret goes in a header or in the query. Give one of them.")
    header = None if args.query else args.header or _USUAL_HEADER
    if header and ":" not in header:
        header += ": {}"
    secret = Secret(args.name, str(url.origin()), header, args.query, value)
    if header:
        if "{}" not in header or value in header:
            raise Invalid(f"Agents can see the header, so put {{}} where the secret goes, as in '{_USUAL_HEADER}'.")
        check_header(*secret.as_header())
    return secret


@table.write(who="people", subject=lambda args: args.name)
def set_secret(ctx: Context, args: net.SetSecret) -> net.SecretsResult:
    secret, owner_uid = _checked(args), ctx.caller.owner.uid
    ctx.tx.run("DELETE FROM net_secrets WHERE owner_uid = ? AND name = ?", owner_uid, secret.name)
    if len(of_owner(ctx.tx, owner_uid)) >= _MOST_SECRETS:
        raise LimitReached(f"One person can keep {_MOST_SECRETS} secrets. Remove one first.")
    row = (owner_uid, secret.name, secret.origin, secret.header, secret.query, secret.value)
    ctx.tx.run("INSERT INTO net_secrets VALUES (?, ?, ?, ?, ?, ?)", *row)
    return _shown([secret])


@table.read()
def list_secrets(ctx: Context, args: net.ListSecrets) -> net.SecretsResult:
    return _shown(usable_by(ctx.tx, ctx.caller))


@table.write(who="people", subject=lambda args: args.name)
def remove_secret(ctx: Context, args: net.RemoveSecret) -> Result:
    owner_uid = ctx.caller.owner.uid
    secret = named(of_owner(ctx.tx, owner_uid), args.name)
    ctx.tx.run("DELETE FROM net_secrets WHERE owner_uid = ? AND name = ?", owner_uid, secret.name)
    return Result()
