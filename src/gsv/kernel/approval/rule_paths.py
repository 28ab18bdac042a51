"""Refuses a policy whose paths could never match, since the person would believe those files protected."""

from itertools import accumulate

from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.approval.policy import rule_path
from gsv.kernel.approval.rules import Condition, Rules
from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Invalid
from gsv.protocol.fs import NATIVE_TARGET


def check(tx: Tx, owner: Account, rules: Rules) -> None:
    household = accounts.household(tx, owner.uid)
    for when in (rule.when for rule in rules.rules if rule.when and _binds_native_files(rule.when)):
        for typed in when.paths:
            _refuse_missing_home(tx, typed, [account.home for account in household])
            for account in household:
                _refuse_link(tx, rule_path(typed, account.home), account)


def _binds_native_files(when: Condition) -> bool:
    return when.target != "device" and when.arg_equals.get("target", NATIVE_TARGET) == NATIVE_TARGET


def _refuse_missing_home(tx: Tx, typed: str, own_homes: list[str]) -> None:
    if typed.startswith("~") and typed.partition("/")[0] != "~":
        raise Invalid(f"The policy is unchanged: {typed} would be taken literally. Write /home/NAME/ or ~/.")
    names = typed.split("/")
    home = "/".join(names[:3])
    if typed.lower().startswith("/home/") and len(names) > 3 and home not in (it.home for it in accounts.everyone(tx)):
        raise Invalid(
            f"The policy is unchanged: there is no home {home}.{nearest(home, own_homes)}"
            ' For a folder on a device, add "target": "device" to the rule.'
        )


def _refuse_link(tx: Tx, path: str, account: Account) -> None:
    """An action is judged by its file's real place, so a path through a link never matches."""
    way = [each for each in accumulate(path.split("/"), "{}/{}".format) if each.startswith(f"{account.home}/")]
    if link := tx.one(f"SELECT path, ref FROM files WHERE kind = 'link' AND path IN ({marks(way)})", *way):
        raise Invalid(f"The policy is unchanged: {link[0]} is a link to {link[1]}. Name the real place.")
