import pytest
from support.rows import opened
from support.waiting import eventually

from gsv.kernel.budget import ledger
from gsv.kernel.store.room import NotStored
from gsv.protocol import conversations
from gsv.protocol.errors import Unavailable


def test_a_summary_whose_bill_the_disk_refuses_fails_at_once_and_is_charged_later(me, kernel, monkeypatch):
    def refuse(*args, **fields):
        raise NotStored("the disk is full")

    def holds_and_calls():
        with opened(kernel) as tx:
            return tx.value("SELECT COUNT(*) FROM holds"), tx.value("SELECT SUM(calls) FROM usage")

    me.chat("hello")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(ledger, "settle", refuse)
        with pytest.raises(Unavailable, match="the disk is full"):
            me.call(conversations.Compact(keep_last=0))
        assert holds_and_calls() == (1, 1)
    eventually(lambda: holds_and_calls() == (0, 2))
