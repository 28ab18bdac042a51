import json

import pytest

from gsv.kernel import arguments
from gsv.protocol import proc
from gsv.protocol.errors import Invalid


@pytest.mark.parametrize(
    ("call", "text", "is_too_long"),
    [
        (proc.Search, json.dumps({"query": "a" * 1001}), True),
        (proc.Spawn, json.dumps({"assignment": {"contextFiles": [{"name": "a", "text": ""}] * 101}}), True),
        (proc.Search, json.dumps({"query": ""}), False),
        (proc.Search, json.dumps({"query": "a", "length <=": 1}), False),
        (proc.Search, "{", False),
    ],
)
def test_only_a_value_that_is_too_long_gets_the_advice_to_send_less(call, text, is_too_long):
    with pytest.raises(Invalid) as refusal:
        arguments.decode(call, text)
    assert ("Send less" in refusal.value.message) == is_too_long
