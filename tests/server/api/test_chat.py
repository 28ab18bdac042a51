import json
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from support.model import Pause, Reply, _Handler, call, calls, delegate_weather, refuse, say, shell, tokens
from support.waiting import eventually

from gsv.protocol import accounts, conversations, notices, oversight, proc
from gsv.server.api import chat
from gsv.server.api.one_offs import KEPT

PATH = "/v1/chat/completions"
HISTORY = [
    {"role": "system", "content": "Answer in French."},
    {"role": "user", "content": "one"},
    {"role": "assistant", "content": "un"},
    {"role": "user", "content": [{"type": "text", "text": "two"}]},
]


def user(content):
    return [{"role": "user", "content": content}]


def ask(client, text="hi", model="agent", **options):
    return client.chat.completions.create(model=model, messages=user(text), **options)


def answer(client, text="hi", model="agent", stream=False):
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in ask(client, text, model, stream=True))
    return ask(client, text, model).choices[0].message.content


def results(person):
    return [notice.text for notice in person.call(notices.List()).notices if notice.kind == "result"]


def test_a_large_body_is_read_in_a_child_process_like_any_other(client, model, monkeypatch):
    monkeypatch.setattr(chat, "_PARSE_INLINE_BYTES", 0)
    monkeypatch.setattr(chat, "_PARSE_IN_THREAD_BYTES", 0)
    model.script("deux")
    assert client.chat.completions.create(model="agent", messages=HISTORY).choices[0].message.content == "deux"
    with pytest.raises(openai.BadRequestError, match="Leave out `n`"):
        ask(client, n=2)


def test_the_models_are_the_callers_own_agents(client, client_for, me, other):
    helper = me.call(accounts.CreateAccount("helper"))
    assert [each.id for each in client.models.list()] == ["personal", "agent", "helper"]
    assert client.models.retrieve("helper").owned_by == "user"
    for name in ("other-agent", "user", "gpt-4o"):
        with pytest.raises(openai.NotFoundError) as refused:
            ask(client, model=name)
        assert refused.value.code == "model_not_found"
    assert me.call(proc.List()).total == 1
    as_agent = client_for(me.call(accounts.CreateToken(uid=helper.uid)).token)
    assert [each.id for each in as_agent.models.list()] == ["helper"] and answer(as_agent, model="helper") == "done"
    for name in ("personal", "agent"):
        with pytest.raises((openai.NotFoundError, openai.PermissionDeniedError)):
            ask(as_agent, model=name)


def test_an_account_sees_exactly_the_clients_history_and_answers_once(client, me, model):
    me.call(accounts.CreateAccount("helper", persona="You tend bees."))
    model.script(calls(("Shell", {"input": "whoami"}), usage=tokens(100, 5)), say("deux", usage=tokens(120, 7, 64)))
    done = client.chat.completions.create(model="helper", messages=HISTORY, temperature=0)
    ChatCompletion.model_validate(done.to_dict())
    assert (done.choices[0].message.content, done.choices[0].finish_reason, done.model) == ("deux", "stop", "helper")
    usage = done.usage
    assert (usage.prompt_tokens, usage.total_tokens, usage.prompt_tokens_details.cached_tokens) == (220, 232, 64)
    first, second = model.requests
    assert "You tend bees." in first.system and "Answer in French." in first.system and "helper" in second.last
    assert [message["content"] for message in first.messages[2:]] == ["one", "un", "two"]
    ask(client, "unrelated", "helper")
    assert model.requests[-1].said == ["unrelated"] and "French" not in model.requests[-1].system


def test_personal_keeps_its_own_history_and_gets_only_the_last_message(client, me, model):
    me.chat("from the terminal")
    client.chat.completions.create(model="personal", messages=HISTORY[:2])
    client.chat.completions.create(model="personal", messages=HISTORY)
    assert model.requests[-1].said == ["from the terminal", "one", "two"] and "French" not in model.requests[-1].system
    assert me.call(proc.List()).total == 1 and not results(me)


def test_callers_of_personal_never_share_an_answer(client, me, model):
    model.script(pause := Pause(shell("true")))
    model.otherwise = lambda request: f"to {request.said[-1]}"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(answer, client, "a", "personal", True)
        pause.reached()
        rest = [pool.submit(answer, client, text, "personal", text == "b") for text in "bc"]
        eventually(lambda: me.call(proc.Get()).queued_count == 2)
        pause.release()
        assert [each.result() for each in (first, *rest)] == ["to a", "to b", "to c"]


@pytest.mark.parametrize("streaming", ["auto", "off"])
def test_streaming(client, me, model, streaming):
    me.set("config/ai/generation/streaming", streaming)
    text = "A long answer, which comes in several pieces."
    model.script(calls(("Shell", {"input": "true"}), content="Looking.", usage=tokens(10)), say(text, usage=tokens(20)))
    *chunks, last = ask(client, stream=True, stream_options={"include_usage": True})
    assert all(ChatCompletionChunk.model_validate(chunk.to_dict()).id == last.id for chunk in chunks)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == f"Looking.\n\n{text}"
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
    assert (last.choices, last.usage.total_tokens) == ([], 50)


def test_text_is_streamed_before_the_run_ends_and_a_later_failure_is_an_error(client, model):
    pause = Pause(refuse(401, "bad key"))
    model.script(Reply([{"reasoning_content": "hm"}, {"content": "Looking."}, *shell("true").deltas]), pause)
    stream = ask(client, stream=True)
    assert next(stream).choices[0].delta.reasoning_content == "hm"
    assert next(stream).choices[0].delta.content == "Looking."
    pause.release()
    with pytest.raises(openai.APIError, match="key"):
        list(stream)


def test_a_streamed_reply_that_starts_again_says_so(client, model, monkeypatch):
    send = _Handler._send

    def break_off(handler, status, content_type, text):
        if handler.command == "POST":
            monkeypatch.undo()
        send(handler, status, content_type, text.partition("\n\n")[0] + "\n\n")

    monkeypatch.setattr(_Handler, "_send", break_off)
    model.script("half", "whole")
    assert answer(client, stream=True) == "half\n\n[The model's reply broke off, and starts again.]\n\nwhole"


def test_a_file_is_saved_and_the_model_gets_its_path(client, me, model):
    file = {"filename": "a b.pdf", "file_data": "data:application/pdf;base64," + b64encode(b"%PDF-1.7").decode()}
    ask(client, [{"type": "file", "file": file}])
    path = model.requests[0].said[-1].rpartition("file: ")[2].strip()
    assert path.endswith("/a b.pdf") and me.cat(path) == "%PDF-1.7"


def test_an_earlier_file_is_named_again_and_a_given_one_reaches_the_inbox(client, me, model):
    model.script(shell("give /home/user/attachments/*/a.txt"))
    file = {"type": "file", "file": {"filename": "a.txt", "file_data": b64encode(b"ferns").decode()}}
    messages = [*user([file]), {"role": "assistant", "content": "Got it."}, *user("Hand it back")]
    client.chat.completions.create(model="agent", messages=messages)
    assert model.requests[0].said[0].endswith("/a.txt")
    assert "File: a.txt" in me.sh("inbox read")


def test_an_image_reaches_the_model(client, model):
    url = "data:image/png;base64," + b64encode(b"\x89PNG\r\n\x1a\n" + bytes(2**20)).decode()
    ask(client, [{"type": "image_url", "image_url": {"url": url}}])
    assert url in model.requests[0].raw.decode()


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_run_is_an_error_that_the_client_does_not_repeat(client, me, model, stream):
    model.otherwise = refuse(401, "bad key")
    with pytest.raises(openai.InternalServerError) as failed:
        ask(client, stream=stream)
    assert (failed.value.status_code, failed.value.code, len(model.requests)) == (502, "auth", 1)
    me.set("config/ai/budget/daily_tokens", 1)
    with pytest.raises(openai.RateLimitError) as failed:
        ask(client, stream=stream)
    assert failed.value.code == "insufficient_quota"


def test_bad_requests_are_explained_and_start_nothing(post, token, me, model):
    def body(**fields):
        return json.dumps({"model": "agent", "messages": user("hi")} | fields)

    for sent, words in (
        ("hello", "malformed"),
        (b'{"model": "\xff"}', "can read"),
        (body(messages=[]), "messages"),
        (body(messages=HISTORY[:3]), "last message"),
        (body(messages=user(" ")), "empty"),
        (body(messages=[{"role": "tool", "content": "1"}]), "own tools"),
        (body(tool_choice="required"), "own tools"),
        (body(n=2), "one answer"),
        (body(response_format={"type": "json_object"}), "response_format"),
        (body(messages=user([{"type": "image_url", "image_url": {"url": "https://site.test/a.png"}}])), "data URL"),
        (body(messages=user([{"type": "input_audio"}])), "input_audio"),
    ):
        refused = post(PATH, sent, token)
        assert refused.status == 400 and words in refused.json["error"]["message"], refused
    assert post("/v1/embeddings", "{}", token).json["error"]["code"] == "unknown_url"
    assert me.call(proc.List()).total == 1 and not model.requests


def test_only_a_valid_user_token_gets_in(post, client_for, me):
    revoked = me.call(accounts.CreateToken())
    me.call(accounts.RevokeToken(revoked.token_id))
    for token in ("wrong", revoked.token, me.call(accounts.CreateToken("node", allowed_device_id="laptop")).token):
        with pytest.raises(openai.AuthenticationError):
            client_for(token).models.list()
    assert post(PATH, "{}").status == post(PATH, "{}", "é").status == 401


@pytest.mark.parametrize("origin", ["https://site.test", "null", "http://127.0.0.1:1"])
def test_a_plain_text_post_from_another_site_is_refused_before_any_run(post, token, me, model, origin):
    body = json.dumps({"model": "personal", "messages": user("hi")})
    for credential in (None, token):
        refused = post(PATH, body, credential, **{"Origin": origin, "Content-Type": "text/plain"})
        assert refused.status == 403 and "Access-Control-Allow-Origin" not in refused.headers
    assert not me.history() and not model.requests


@pytest.mark.parametrize(("name", "stream"), [("agent", False), ("personal", True)])
def test_a_run_that_waits_for_approval_says_so_and_answers_to_the_inbox(client, me, model, name, stream):
    me.put("/home/agent/a.txt", "a")
    model.script(call("Delete", path="a.txt"), "It is gone.")
    said = answer(client, model=name, stream=stream)
    (approval,) = me.call(oversight.ListApprovals()).approvals
    assert "waits for your approval" in said and f"approve {approval.request_id}" in said and "a.txt" in said
    assert me.cat("/home/agent/a.txt") == "a"
    me.call(oversight.Answer(approval.request_id, "approve"))
    assert eventually(lambda: results(me)) == ["It is gone."]


def test_a_message_behind_another_runs_approval_does_not_hang(client, me, model):
    me.put("/home/agent/a.txt", "a")
    model.script(call("Delete", path="a.txt"), "first", "second")
    waiting = me.run()
    done = ask(client, model="personal")
    assert "an earlier run waits" in done.choices[0].message.content and done.usage.total_tokens == 0
    assert done.gsv["approvalId"] == waiting.pending_hil.request_id
    me.answer(waiting)
    assert results(me) == ["second"]


def test_the_answer_to_delegated_work_goes_to_the_inbox(client, me, model):
    child = delegate_weather(model)
    assert answer(client) == "I will look."
    child.release()
    assert eventually(lambda: results(me)) == ["It is sunny."]


@pytest.mark.parametrize("stream", [False, True])
def test_the_run_is_aborted_when_the_client_goes_away(address, token, me, model, stream):
    model.script(pause := Pause())
    with closing(HTTPConnection(address)) as connection:
        body = json.dumps({"model": "personal", "messages": user("hi"), "stream": stream})
        connection.request("POST", PATH, body, {"Authorization": f"Bearer {token}"})
        pause.reached()
    assert me.settle().run.status == "aborted"
    pause.release()


@pytest.mark.parametrize("stream", [False, True])
def test_revoking_a_token_cuts_its_request_and_no_other(client, client_for, me, model, stream):
    leaked = me.call(accounts.CreateToken())
    model.otherwise = pause = Pause("private")
    with ThreadPoolExecutor() as pool:
        cut = pool.submit(answer, client_for(leaked.token), "hi", "personal", stream)
        spared = pool.submit(answer, client)
        model.asked(2)
        me.call(accounts.RevokeToken(leaked.token_id))
        try:
            assert isinstance(cut.exception(10), openai.AuthenticationError)
            assert me.settle().run.status == "aborted"
        finally:
            pause.release()
        assert spared.result() == "private"


def test_a_token_that_is_revoked_before_the_body_arrives_starts_no_run(address, client, me, model):
    leaked = me.call(accounts.CreateToken())

    def body():
        yield b" "
        client.models.list()  # by now the first request has logged in
        me.call(accounts.RevokeToken(leaked.token_id))
        yield json.dumps({"model": "personal", "messages": user("hi")}).encode()

    with closing(HTTPConnection(address)) as connection:
        connection.request("POST", PATH, body(), {"Authorization": f"Bearer {leaked.token}"})
        assert connection.getresponse().status == 401
    assert not me.history() and not model.requests


def test_one_off_processes_do_not_pile_up(client, me, model, kernel):
    chatted_in = ask(client).gsv["pid"]
    me.chat("keep this", chatted_in)
    kernel.clock.skip(days=31)
    eventually(lambda: kernel.clock.skip(seconds=3600) or not me.settle(chatted_in).run)  # its run records are pruned
    with ThreadPoolExecutor(KEPT + 10) as pool:
        model.otherwise = pause = Pause(lambda request: request.last)
        answers = pool.map(lambda number: answer(client, str(number)), range(KEPT + 10))
        model.asked(KEPT + 12)
        pause.release()
        assert list(answers) == [str(number) for number in range(KEPT + 10)]
    for _ in range(3):
        ask(client)
    assert me.call(proc.List()).total == 1 + KEPT
    assert [archive.pid for archive in me.call(conversations.Archives()).archives] == [chatted_in]
