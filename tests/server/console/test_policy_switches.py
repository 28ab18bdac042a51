from hypothesis import given, settings
from hypothesis import strategies as st

from gsv.kernel.approval.rules import parse_rules
from gsv.server.console.policy_switches import SWITCHES, read, written

EXPERTS = '{"rules": [{"match": "fs.delete", "when": {"anyTag": ["hidden-path"]}, "action": "deny"}]}'
POSITIONS = st.fixed_dictionaries({switch.name: st.sampled_from(("", *switch.verdicts)) for switch in SWITCHES})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(POSITIONS, POSITIONS, st.sampled_from(("", EXPERTS)))
def test_switches_read_back_as_set_and_lift_no_other_rule(first, second, start):
    text = written(written(start, first), second)
    assert {switch.name: verdict for switch, verdict in read(text).switches} == second
    assert read(text).has_more == bool(start)
    if start:
        rules = parse_rules(text).rules
        assert all(rule.action == "deny" for rule in rules[: rules.index(parse_rules(start).rules[0])])
    assert parse_rules(written(text, dict.fromkeys(second, "")) or "{}") == parse_rules(start or "{}")
