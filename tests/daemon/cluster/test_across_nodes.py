import json
import random
from itertools import pairwise
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, Request, build_opener, urlopen

import pytest
from support.devices import ALLOW_ALL, POLICY, is_online, thread_device, use
from support.model import Pause, call, say, tokens
from support.rows import opened_at
from support.waiting import eventually

from gsv.client.errors import ConnectionLost
from gsv.protocol import accounts, devices, fs, oversight, proc, sched, signals, web
from gsv.protocol.errors import Unavailable


def signals_until(person, kind):
    heard = []
    while not heard or not isinstance(heard[-1], kind):
        heard.append(person.next_signal(20))
        assert heard[-1], heard
    return heard


def streamed(heard):
    return "".join(signal.event.delta for signal in heard if isinstance(signal, signals.Stream))


def api_stream(cluster, node):
    body = json.dumps({"model": "agent", "stream": True, "messages": [{"role": "user", "content": "go"}]}).encode()
    headers = {"Authorization": f"Bearer {cluster.nodes[0].home.token.read_text()}", "Content-Type": "application/json"}
    with urlopen(Request(f"http://127.0.0.1:{node.port}/v1/chat/completions", body, headers)) as response:
        chunks = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


def end_connections(cluster, name):
    with opened_at(cluster.database_url) as tx:
        ours = "datname = current_database() AND starts_with(application_name, ?)"
        return tx.value(f"SELECT COUNT(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE {ours}", name)


def test_a_long_answer_streams_whole_and_in_order_to_a_watcher_on_every_node(everywhere, model):
    answer = "".join(random.Random(1).choices("ab é😀\n", k=9000))  # more than one NOTIFY can carry
    model.script(say(answer))
    pid = everywhere[0].spawn()
    for person in everywhere:
        person.call(proc.Watch(pid))
    everywhere[0].call(proc.Send("go", pid))
    for person in everywhere:
        heard = signals_until(person, signals.Finished)
        assert streamed(heard) == heard[-1].text == answer
        assert [type(each) for each in (heard[0], heard[-2])] == [signals.Started, signals.Output]


def test_deltas_do_not_cross_to_a_node_where_nobody_watches_the_run(cluster, everywhere, model):
    pid = everywhere[0].spawn()
    model.script(pause := Pause("a few words"))
    everywhere[0].call(proc.Send("go", pid))
    pause.reached()
    runner = eventually(lambda: cluster.node_with(f"process/{pid}"))
    bystander = next(everywhere[at] for at in (1, 2) if cluster.nodes[at] is not runner)
    pause.release()
    assert streamed(signals_until(everywhere[0], signals.Finished)) == "a few words"
    heard = signals_until(bystander, signals.Finished)
    assert (streamed(heard), heard[-1].text) == ("", "a few words")


def test_the_http_api_streams_on_every_node(cluster, model):
    model.otherwise = answer = "word " * 200 + "end"
    assert [api_stream(cluster, node) for node in cluster.nodes] == [answer] * 3


def test_an_api_answer_is_whole_though_deltas_were_lost_on_the_way(cluster, model):
    def cut_the_senders(request):
        end_connections(cluster, "gsv sender")
        return say(answer)

    model.otherwise, answer = cut_the_senders, " ".join(map(str, range(2000)))
    assert [api_stream(cluster, node) for node in cluster.nodes] == [answer] * 3


def test_a_console_session_from_one_node_serves_on_the_others(cluster, everywhere):
    first, *others = (f"http://127.0.0.1:{node.port}" for node in cluster.nodes)
    browser = build_opener(HTTPCookieProcessor())
    form = urlencode({"code": everywhere[0].call(web.CreateLink()).code}).encode()
    browser.open(Request(first + web.LINK_PATH, form, {"Origin": first})).close()
    for site in others:
        with browser.open(f"{site}/inbox") as page:
            assert page.url == f"{site}/inbox"


def test_an_approval_is_heard_on_every_node_and_answered_on_any(everywhere, model):
    a, b, c = everywhere
    a.put("/home/agent/old.txt", "old")
    model.script(call("Delete", path="old.txt"))
    waiting = a.run(pid=a.spawn())
    for person in everywhere:
        assert signals_until(person, signals.ApprovalRequested)[-1].request_id == waiting.pending_hil.request_id
    b.call(oversight.Answer(waiting.pending_hil.request_id, "approve"))
    assert c.settle(waiting.pid).run.status == "ok"
    assert c.cat("/home/agent/old.txt") is None


def test_an_abort_on_another_node_frees_the_process_at_once(cluster, everywhere, model):
    pid = everywhere[0].spawn()
    model.script(pause := Pause(), "second")
    everywhere[0].call(proc.Send("first", pid))
    pause.reached()
    elsewhere = cluster.on(cluster.apart_from(eventually(lambda: cluster.node_with(f"process/{pid}")))[0])
    elsewhere.call(proc.Abort(pid))
    assert elsewhere.run("again", pid).run.text == "second"
    pause.release()


def test_a_device_on_one_node_serves_people_and_agents_on_the_others(everywhere, model, tmp_path):
    a, b, c = everywhere
    device, text = thread_device(a, "box", tmp_path / "work"), "caf\N{SNOWMAN}\n" * 300_000
    try:
        b.call(fs.Write("large.txt", text, target="box"))
        assert (tmp_path / "work" / "large.txt").read_text() == text
        c.call(devices.Copy(devices.Location("large.txt", "box"), devices.Location("large.txt")))
        assert b.cat("large.txt") == text
        (tmp_path / "work" / "note.txt").write_text("from the box")
        for person in everywhere:
            assert "from the box" in person.call(fs.Read("note.txt", target="box")).content
        c.set(POLICY, ALLOW_ALL)
        assert "hello" in use(c, model, "Shell", c.spawn(), input="echo hello")
    finally:
        device.close()
    eventually(lambda: not is_online(b, "box"))
    with pytest.raises(Unavailable, match="offline"):
        b.call(fs.Read("note.txt", target="box"))
    moved = thread_device(c, "box", tmp_path / "work")
    try:
        assert "from the box" in b.call(fs.Read("note.txt", target="box")).content
    finally:
        moved.close()
        c.sh(f"config unset {POLICY}")


def test_revoking_a_token_closes_its_connections_on_other_nodes(cluster, everywhere):
    made = everywhere[0].call(accounts.CreateToken())
    holder = cluster.on(cluster.nodes[1], made.token)
    everywhere[2].call(accounts.RevokeToken(made.token_id))
    with pytest.raises(ConnectionLost):
        signals_until(holder, signals.Exited)


def test_a_budget_holds_against_runs_that_start_together_on_all_nodes(cluster, everywhere, model):
    uid = everywhere[0].call(accounts.CreateAccount("spender", "human")).uid
    token = everywhere[0].call(accounts.CreateToken(uid=uid)).token
    everywhere[0].set(f"users/{uid}/ai/budget/daily_tokens", 25_000)
    model.otherwise = say("done", usage=tokens(10_000, 0))
    people = [cluster.on(node, token) for node in cluster.nodes] * 4
    pids = [person.spawn() for person in people]
    people[0].set(f"users/{uid}/ai/max_tokens", 10_000)
    for person, pid in zip(people, pids, strict=True):
        person.call(proc.Send("go", pid))
    outcomes = [people[0].settle(pid).run for pid in pids]
    assert len(model.requests) == sum(outcome.status == "ok" for outcome in outcomes) == 3
    assert all("daily budget" in outcome.error for outcome in outcomes if outcome.status != "ok")


def test_no_node_asks_to_be_installed_for_the_sake_of_schedules(everywhere):
    assert everywhere[0].call(sched.Status()).starts_at_boot


def test_timers_fire_once_and_a_claim_is_exclusive_across_nodes(everywhere, model):
    target = sched.SpawnTarget("do the job")
    ids = [
        person.call(sched.Add(f"job{at}", sched.After(300), target, claims=["mailbox"])).id
        for at, person in enumerate(everywhere * 2)
    ]

    def finished_runs():
        runs = [run for each in ids for run in everywhere[0].call(sched.History(each)).runs]
        return len(runs) >= len(ids) and all(run.finished_at for run in runs) and runs

    runs = sorted(eventually(finished_runs, 60), key=lambda run: run.started_at)
    assert [run.status for run in runs] == ["ok"] * len(ids) and len(model.requests) == len(ids)
    assert all(earlier.finished_at <= later.started_at for earlier, later in pairwise(runs))


def test_a_node_that_loses_its_listener_makes_its_clients_catch_up(cluster, everywhere, model):
    model.script(pause := Pause("in the end"))
    run = everywhere[0].send("go", everywhere[0].spawn())
    pause.reached()
    before = everywhere[0].connection_id
    assert end_connections(cluster, "gsv listener") == 3
    pause.release()
    assert run.answer() == "in the end"
    eventually(lambda: run.next_signal(0.01) or everywhere[0].connection_id != before)
    model.script(say("streams again"))
    person = cluster.on(cluster.nodes[1])
    assert streamed(person.send("go", person.spawn())) == "streams again"


def test_temporal_is_told_no_text_and_no_secret(cluster, everywhere, model):
    me = everywhere[0]
    me.set("config/ai/api_key", "private-key")
    model.script(call("Write", path="private-path", content="private-content"), "private-answer")
    pid = me.spawn(label="private-label")
    assert me.run("private-question", pid).run.text == "private-answer"

    async def histories(client):
        found = client.list_workflows().map_histories()
        return b"".join([event.SerializeToString() async for history in found for event in history.events])

    known = eventually(lambda: pid.encode() in (known := cluster.ask_temporal(histories)) and known)
    assert b"private-" not in known and b"postgresql://" not in known
