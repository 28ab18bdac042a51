"""An approval policy as plain switches. Each stands for a few exact rules, and all other rules are left alone."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

from gsv.kernel.approval.rules import Condition, Rule, Rules, parse_rules
from gsv.protocol.errors import Invalid
from gsv.protocol.oversight import Verdict


class Switch(NamedTuple):
    name: str
    label: str
    matches: tuple[str, ...]
    when: Condition | None
    built_in: Literal["auto", "ask"]

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        """A rule that allowed what runs freely anyway could only lift the narrower guards within it."""
        return ("auto", "ask", "deny") if self.built_in == "ask" else ("ask", "deny")

    def owns(self, rule: Rule) -> bool:
        return rule.match in self.matches and rule.when == self.when


_IN_GSV, _ON_DEVICE = Condition(target="gsv"), Condition(target="device")
SWITCHES = (
    Switch("write", "Create and change files", ("fs.write", "fs.edit"), _IN_GSV, "auto"),
    Switch("delete", "Delete files", ("fs.delete",), _IN_GSV, "ask"),
    Switch("script", "Run scripts", ("shell.exec",), _IN_GSV, "auto"),
    Switch("schedule", "Make and change schedules", ("sched.add", "sched.update"), None, "auto"),
    Switch("web", "Use the web", ("net.fetch",), None, "auto"),
    Switch(
        "send",
        "Send data to websites, or open addresses of its own making",
        ("net.fetch",),
        Condition(any_tag=["composed"]),
        "ask",
    ),
    Switch("mcp", "Use the tools of MCP servers", ("sys.mcp.call",), None, "ask"),
    Switch(
        "device_files", "Change and delete files on devices", ("fs.write", "fs.edit", "fs.delete"), _ON_DEVICE, "ask"
    ),
    Switch("device_script", "Run commands on devices", ("shell.exec",), _ON_DEVICE, "ask"),
)


class Positions(NamedTuple):
    switches: list[tuple[Switch, str]]  # each with its verdict, which is empty if the policy leaves it open
    has_more: bool  # the policy holds something that no switch shows


def read(text: str) -> Positions:
    try:
        policy = parse_rules(text or "{}")
    except ValueError:  # the page still opens, so that the text can be mended
        return Positions([], True)
    found = [(switch, _position(switch, policy)) for switch in SWITCHES]
    return Positions(found, policy.default != "auto" or bool(_other_rules(policy)))


def written(text: str, chosen: Mapping[str, str]) -> str:
    """Denials go first, so that "never" holds. The other switches go last, so that they lift no finer rule."""
    try:
        policy = parse_rules(text or "{}")
    except ValueError as error:
        raise Invalid("The policy cannot be read. Mend it as JSON first.") from error

    def rules(wanted: Verdict) -> list[Rule]:
        switches = (switch for switch in SWITCHES if chosen[switch.name] == wanted and wanted in switch.verdicts)
        return [Rule(match, wanted, switch.when) for switch in switches for match in switch.matches]

    merged = Rules(policy.default, [*rules("deny"), *_other_rules(policy), *rules("ask"), *rules("auto")])
    return "" if merged == Rules() else msgspec.json.format(msgspec.json.encode(merged).decode())


def _position(switch: Switch, policy: Rules) -> str:
    own = [rule for rule in policy.rules if switch.owns(rule)]
    for verdict in switch.verdicts:
        if own == [Rule(match, verdict, switch.when) for match in switch.matches]:
            return verdict
    return ""


def _other_rules(policy: Rules) -> list[Rule]:
    shown = [switch for switch in SWITCHES if _position(switch, policy)]
    return [rule for rule in policy.rules if not any(switch.owns(rule) for switch in shown)]
