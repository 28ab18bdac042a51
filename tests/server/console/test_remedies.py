from typing import get_args

import pytest
from support.model import refuse

from gsv.protocol import proc
from gsv.protocol.errors import Unavailable
from gsv.protocol.remedies import Place, Problem, Remedy
from gsv.protocol.web import SetUpModel
from gsv.server.console.refusals import advice


def failure_of(person):
    run = person.run().run
    return run.error, person.call(proc.History()).messages[-1].problem


def test_a_refused_key_leads_each_person_to_what_they_may_do(me, other, model):
    model.script(*[refuse(401, "Incorrect API key")] * 3)
    text, problem = failure_of(me)
    assert text == str(problem) and text.endswith("(`gsv config set config/ai/KEY VALUE`)")
    assert advice(problem, admin=True).href == "/settings" and "ai/" not in advice(problem, admin=True).text

    text, problem = failure_of(other)
    assert "an administrator can" in text
    assert advice(problem, admin=False) == (f"{problem.cause} Ask an administrator.", "", "", "")

    me.set("config/net/allow_private", "127.0.0.1")
    other.set("users/other/ai/endpoint", model.url)
    other.set("users/other/ai/model", "mock")
    text, problem = failure_of(other)
    assert "`gsv config set users/" in text and advice(problem, admin=False).href == "/settings"


def test_a_remedy_crosses_the_socket(me, model):
    model.script(refuse(401, "Incorrect API key"))
    with pytest.raises(Unavailable) as raised:
        me.call(SetUpModel(endpoint=model.url, model="mock", api_key="mistyped"))
    assert raised.value.message.count("ai/api_key") == 1 and "ai/api_key" in raised.value.problem.remedy.text


def test_a_limit_is_told_without_its_key():
    problem = Problem("init:1000 has 5 messages waiting (config/proc/max_inbox), so this one was refused.")
    assert advice(problem, admin=True).text == "An agent has 5 messages waiting, so this one was refused."


def test_every_place_has_a_link():
    for place in get_args(Place):
        assert advice(Problem("No.", Remedy("Run it.", place=place)), admin=True).href
