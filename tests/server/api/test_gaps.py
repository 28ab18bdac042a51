"""A request whose node misses events, while its run goes on."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import openai
import pytest
from support.model import Pause, call, say, tokens
from support.waiting import eventually

from gsv.protocol import accounts

QUESTION = {"model": "agent", "messages": [{"role": "user", "content": "hi"}]}
ENDED = "SELECT 1 FROM runs WHERE finished_at IS NOT NULL"


@pytest.fixture
def asking(client):
    @contextmanager
    def asking(pause):
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(client.chat.completions.create, **QUESTION)
            pause.reached()
            yield asked

    return asking


@pytest.mark.parametrize("ends_unheard", [True, False])
def test_it_gets_the_answer_and_the_usage_of_its_run(kernel, model, asking, ends_unheard):
    model.script(pause := Pause(say("all of it", usage=tokens(70, 3))))
    with asking(pause) as asked:
        with kernel.missing_events():
            if ends_unheard:
                pause.release()
                eventually(lambda: kernel.rows(ENDED))
        pause.release()
    assert asked.result().choices[0].message.content == "all of it" and asked.result().usage.total_tokens == 73


def test_a_stream_gets_the_final_answer_once(kernel, client, model):
    first = call("Write", path="a.txt", content="a")
    first.deltas.insert(0, {"content": "Writing."})
    model.script(first, pause := Pause("Written."))
    chunks = client.chat.completions.create(**QUESTION, stream=True)
    pause.reached()
    with kernel.missing_events():
        pause.release()
        eventually(lambda: kernel.rows(ENDED))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Writing.\n\nWritten."


def test_it_learns_of_an_approval(kernel, me, model, asking):
    me.put("/home/agent/old.txt", "old")
    model.script(pause := Pause(call("Delete", path="old.txt")))
    with asking(pause) as asked, kernel.missing_events():
        pause.release()
        eventually(lambda: kernel.rows("SELECT 1 FROM processes WHERE state = 'waiting_hil'"))
    assert "waits for your approval" in asked.result().choices[0].message.content


def test_it_learns_that_its_token_was_revoked(kernel, me, client, model, asking):
    made = me.call(accounts.CreateToken())
    client.api_key = made.token
    model.script(pause := Pause())
    with asking(pause) as asked, kernel.missing_events():
        me.call(accounts.RevokeToken(made.token_id))
    pause.release()
    assert isinstance(asked.exception(), openai.AuthenticationError)
