import asyncio
import signal
from contextlib import closing
from http.client import HTTPConnection

import pytest
from support.devices import ALLOW_ALL, POLICY, is_online, thread_device
from support.model import Pause, call
from support.rows import opened_at
from support.telegram import TOKEN, BotApi
from support.waiting import eventually

from gsv.base.clock import Clock
from gsv.base.home import Home
from gsv.daemon.cluster.node import require_same_temporal
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.protocol import accounts, channels, doctor, proc
from gsv.protocol.errors import Conflict
from gsv.protocol.signals import Retrying
from gsv.runtime.accounts import login
from gsv.runtime.engine.temporal import outbox
from gsv.runtime.engine.temporal.dispatch import Dispatch
from gsv.runtime.process.syscalls.proc import send

PATIENCE_S = 60


def health_of(node):
    with closing(HTTPConnection("127.0.0.1", node.port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status


def temporal_check(person):
    return next(check for check in person.call(doctor.Examine(host=False)).checks if check.name == "temporal")


def test_a_frozen_node_is_replaced_and_cannot_commit_once_it_thaws(cluster, everywhere, model):
    stale = Pause(call("Write", path="log.txt", content="stale\n", append=True))
    fresh = Pause(call("Write", path="log.txt", content="fresh\n", append=True))
    model.script(stale, fresh, "done")
    pid = everywhere[0].spawn()
    sent = everywhere[0].call(proc.Send("go", pid))
    stale.reached()
    frozen = eventually(lambda: cluster.node_with(f"process/{pid}"))
    me = cluster.on(cluster.apart_from(frozen)[0])
    me.call(proc.Watch(pid))
    frozen.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: len(model.requests) == 2, PATIENCE_S)
        stale.release()  # its answer waits in the frozen node's socket
    finally:
        frozen.send_signal(signal.SIGCONT)
    eventually(lambda: "It joins again" in frozen.home.log.read_text(), PATIENCE_S)
    fresh.release()
    assert me.call(proc.Wait(pid, sent.run_id, 20_000)).run.text == "done"
    assert me.cat("/home/agent/log.txt") == "fresh\n" and len(model.requests) == 3
    assert any(isinstance(heard, Retrying) for heard in iter(lambda: me.next_signal(0), None))
    assert cluster.on(frozen).chat("are you back?", pid) == "done"


def test_one_node_polls_telegram_and_a_killed_one_hands_on_its_singletons_and_devices(
    cluster, everywhere, model, tmp_path
):
    on_duty = eventually(lambda: cluster.node_with("duty/channels"), PATIENCE_S)
    me = cluster.on(cluster.apart_from(on_duty)[0])
    with closing(BotApi()) as telegram:
        me.call(channels.SetBot(TOKEN, telegram.url))
        telegram.write(f"/start {me.call(channels.Link()).code}")
        eventually(lambda: telegram.sent, PATIENCE_S)
        device = thread_device(me, "stranded", tmp_path / "work", url=on_duty.url)
        try:
            assert not any("Polling Telegram failed" in node.home.log.read_text() for node in cluster.nodes)
            on_duty.stop(signal.SIGKILL)
            model.script("still here")
            telegram.write("anyone there?")
            eventually(lambda: "still here" in telegram.texts and not is_online(me, "stranded"), PATIENCE_S)
        finally:
            device.close()
            me.call(channels.UnsetBot())
        assert telegram.texts.count("still here") == 1 and not telegram.faults


def test_a_wake_up_outlives_a_node_that_dies_before_telling_temporal(cluster, everywhere, tmp_path):
    me = everywhere[0]
    pid = me.spawn()

    async def store_and_die():
        kernel = Kernel(Home(tmp_path), Clock(), cluster.database_url, is_node=True)
        kernel.db.before_commit = outbox.store
        caller, _ = await login.log_in(kernel, accounts.Credentials(me.credentials().token))
        await kernel.db.write(lambda tx: send(Context(tx, caller), proc.Send("go", pid)))
        await kernel.db.close()

    asyncio.run(store_and_die())
    assert me.call(proc.Wait(pid, timeout_ms=PATIENCE_S * 1000)).run.text == "done"
    with opened_at(cluster.database_url) as tx:
        eventually(lambda: not tx.value("SELECT COUNT(*) FROM wakeups"))


def test_a_node_is_refused_if_its_temporal_knows_none_of_the_others(cluster, tmp_path):
    async def join_elsewhere(client):
        kernel = Kernel(Home(tmp_path), Clock(), cluster.database_url, is_node=True)
        with pytest.raises(Conflict, match="same GSV_TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE"):
            await require_same_temporal(kernel, Dispatch(client, "elsewhere"), patience_s=0)
        await kernel.db.close()

    cluster.ask_temporal(join_elsewhere)


def test_work_that_comes_while_temporal_is_away_goes_on_with_an_empty_one(cluster, everywhere):
    me = everywhere[0]
    pid = me.spawn()
    cluster.temporal.stop(signal.SIGKILL)
    try:
        me.call(proc.Send("go", pid))
        assert temporal_check(me).status == "ok"
        with opened_at(cluster.database_url) as tx:
            assert tx.run("UPDATE wakeups SET woken_at = woken_at - 60000 WHERE pid = ?", pid)
        assert "Check that Temporal runs" in temporal_check(me).remedy
    finally:
        cluster.temporal.start()
    assert me.wait(proc.Wait(pid, timeout_ms=PATIENCE_S * 1000)).run.text == "done"


def test_a_device_command_under_way_outlasts_a_restart_of_postgres(
    cluster, everywhere, model, postgres_server, tmp_path
):
    me, work = everywhere[0], tmp_path / "work"
    postgres_server.checkpoint()
    me.set(POLICY, ALLOW_ALL)
    with closing(thread_device(me, "patient", work)):
        script = "echo ran >> count; until [ -e go ]; do sleep 0.05; done; echo finished"
        model.script(call("Shell", target="patient", input=script))
        pid = me.spawn()
        me.call(proc.Send("go", pid))
        eventually((work / "count").exists)
        postgres_server.stop()
        try:
            eventually(lambda: all(health_of(node) == 503 for node in cluster.nodes))
        finally:
            postgres_server.start()
        (work / "go").touch()
        eventually(lambda: all(health_of(node) == 200 for node in cluster.nodes))
        me = cluster.on(cluster.nodes[1])
        assert me.wait(proc.Wait(pid, timeout_ms=PATIENCE_S * 1000)).run.status == "ok"
        me.sh(f"config unset {POLICY}")
    assert "finished" in me.results(pid)[0] and (work / "count").read_text() == "ran\n"
