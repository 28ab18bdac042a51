"""The approval policy: its grammar, and its verdict on one action."""

import copy
import json
import posixpath
import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec import Struct

from gsv.kernel.approval.actions import TAGS, Action, absolute
from gsv.protocol.catalog import CALLS, check_pattern, covers, nearest
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import Verdict

STRICTNESS: dict[Verdict, int] = {"auto": 0, "ask": 1, "deny": 2}

# Names that lead each person to a folder of their own.
_ALIASES = {
    "/tmp": re.compile(r"^/var/tmp/[0-9]+(?=/|$)"),
    "/src/packages": re.compile(r"^/var/(src/[0-9]+|lib/packages/[0-9]+/[^/@]+@[^/]+)(?=/|$)"),  # or a review's copy
}


class _Grammar(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    pass


class Condition(_Grammar):
    any_tag: list[str] | None = None
    all_tags: list[str] = []
    arg_equals: dict[str, str | int | float | bool] = {}
    arg_prefix: dict[str, str] = {}
    target: Literal["gsv", "device"] | None = None


class Rule(_Grammar):
    match: str
    action: Verdict
    when: Condition | None = None


class Rules(_Grammar):
    default: Verdict = "auto"
    rules: list[Rule] = []


@lru_cache(maxsize=256)  # every run begins by reading its policies
def parse_rules(text: str) -> Rules:
    try:
        parsed = msgspec.json.decode(text, type=Rules)
    except (msgspec.DecodeError, RecursionError) as error:
        example = '{"default":"auto","rules":[{"match":"fs.delete","action":"ask"}]}'
        raise ValueError(f"{error}. A policy looks like {example}; see `gsv man approvals`.") from error
    json.loads(text, object_pairs_hook=_refuse_repeats)
    for rule in parsed.rules:
        check_pattern(rule.match)
        if rule.when:
            _check_condition(rule.match, rule.when)
    return parsed


def _refuse_repeats(fields: list[tuple[str, object]]) -> None:
    """The later of two would silently replace the earlier."""
    for name, count in Counter(name for name, _ in fields).items():
        if count > 1:
            raise ValueError(f"{name!r} is given twice in one object. Merge the two.")


def _check_condition(match: str, when: Condition) -> None:
    """A condition that can never hold would silently turn its rule off."""
    if when.any_tag == []:
        raise ValueError("an empty anyTag never holds. Name a tag, or leave it out.")
    for tag in [*(when.any_tag or ()), *when.all_tags]:
        if tag not in TAGS:
            raise ValueError(f"{tag!r} is not a tag.{nearest(tag, TAGS)} The tags: {', '.join(sorted(TAGS))}.")
    for path in (when.arg_prefix.get("path"), when.arg_equals.get("path")):
        if isinstance(path, str) and ("*" in path or path.startswith("$")):
            raise ValueError(f"{path!r} would be taken literally. Give argPrefix a plain start, such as ~/notes/.")
    known = {field for name, call in CALLS.items() if covers(match, name) for field in call.__struct_encode_fields__}
    for name in [*when.arg_equals, *when.arg_prefix]:
        if known and name not in known:
            raise ValueError(f"{match} has no argument {name!r}. Its arguments: {', '.join(sorted(known))}.")


class Policy:
    """Rules, with the place that they came from and the home against which their paths are read."""

    def __init__(self, source: str, text: str, home: str) -> None:
        self.source, self._home = source, home
        self._asks = True
        self._default: tuple[Verdict, str]
        try:
            parsed = parse_rules(text)
            self._default = parsed.default, f"the default of {source}"
        except ValueError as error:
            parsed = Rules()
            self._default = "deny", f"{source} is unreadable, so everything is refused until it is mended: {error}"
        self._rules = sorted(enumerate(parsed.rules, 1), key=lambda numbered: numbered[1].match.endswith("*"))

    def only_denials(self) -> "Policy":
        """For use beside another policy, which then decides what asks."""
        lenient = copy.copy(self)
        lenient._asks = False
        return lenient

    def judge(self, action: Action) -> tuple[Verdict, str]:
        verdict, rule = self._by_rules(action)
        return "auto" if verdict == "ask" and not self._asks else verdict, rule

    def _by_rules(self, action: Action) -> tuple[Verdict, str]:
        own = self._first_rule(action.syscall, action) or self._default
        if action.syscall == "fs.edit" and not self._names_edit(action):  # an edit is a write too
            return max(own, self._first_rule("fs.write", action) or own, key=lambda found: STRICTNESS[found[0]])
        return own

    def allows_every(self, syscall: str) -> bool:
        """On the native target. It spares a search from judging each file."""
        native = (rule for _, rule in self._rules if not rule.when or rule.when.target != "device")
        return self._default[0] == "auto" and all(r.action == "auto" for r in native if covers(r.match, syscall))

    def _names_edit(self, action: Action) -> bool:
        return any(rule.match == "fs.edit" and self._holds(rule.when, action) for _, rule in self._rules)

    def _first_rule(self, syscall: str, action: Action) -> tuple[Verdict, str] | None:
        for number, rule in self._rules:
            if covers(rule.match, syscall) and self._holds(rule.when, action):
                return rule.action, f"rule {number} of {self.source}: {msgspec.json.encode(rule).decode()}"
        return None

    def _holds(self, when: Condition | None, action: Action) -> bool:
        if when is None:
            return True
        return (
            (when.target is None or (when.target == "gsv") == (action.target == NATIVE_TARGET))
            and (when.any_tag is None or not action.tags.isdisjoint(when.any_tag))
            and action.tags.issuperset(when.all_tags)
            and all(self._equals(action, name, value) for name, value in when.arg_equals.items())
            and all(self._starts(action, name, prefix) for name, prefix in when.arg_prefix.items())
        )

    def _equals(self, action: Action, name: str, wanted: object) -> bool:
        if name == "path" and isinstance(wanted, str) and (paths := _paths(action)):
            return _composed(self._absolute(action, wanted)) in paths
        return _argument(action, name) == wanted

    def _starts(self, action: Action, name: str, prefix: str) -> bool:
        if name == "path" and (paths := _paths(action)):
            folder, slash, begun = ("~/" if prefix == "~" else prefix).rpartition("/")
            start = _composed(posixpath.join(self._absolute(action, folder + slash), begun))
            return any(f"{path}/".startswith(start) for path in paths)  # so `a/` covers the folder `a` itself
        value = _argument(action, name)
        return isinstance(value, str) and value.startswith(prefix)

    def _absolute(self, action: Action, path: str) -> str:
        """A rule's path is made absolute, like the action's, so that no spelling evades it."""
        home = action.home or self._home
        return posixpath.normpath("/" + absolute(path, home, home).lstrip("/"))  # normpath keeps a leading //


def _argument(action: Action, name: str) -> object:
    return action.target if name == "target" else action.args.get(name)


def _composed(path: str) -> str:
    """An accent can be written in two ways that look the same, and on macOS name the same file."""
    return unicodedata.normalize("NFC", path)


def _paths(action: Action) -> set[str]:
    """The names by which a rule may know the action's file."""
    if not (path := action.path):
        return set()
    path = _composed(path)
    aliases = _ALIASES.items() if action.target == NATIVE_TARGET else ()
    return {path, *(real.sub(alias, path) for alias, real in aliases)}
