import json

import pytest


@pytest.fixture
def set_rules(me):
    """Gives the personal agent a policy. Each rule is (match, action) or (match, action, when)."""

    def set_rules(*rules, default="auto", account=1001):
        spelt = [dict(zip(("match", "action", "when"), rule, strict=False)) for rule in rules]
        me.set(f"users/{account}/ai/tools/approval", json.dumps({"default": default, "rules": spelt}))

    return set_rules
