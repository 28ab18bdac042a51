from support.devices import is_online, thread_device
from support.waiting import eventually

from gsv.kernel.store.room import NotStored
from gsv.services.devices import registry


def test_a_device_that_leaves_while_nothing_can_be_stored_is_marked_offline_later(me, tmp_path, monkeypatch):
    mark_offline = registry.mark_offline

    def refuse(*args):
        monkeypatch.setattr(registry, "mark_offline", mark_offline)
        raise NotStored("the database is out of reach")

    device = thread_device(me, "leaving", tmp_path / "work")
    assert is_online(me, "leaving")
    monkeypatch.setattr(registry, "mark_offline", refuse)
    device.close()
    eventually(lambda: not is_online(me, "leaving"))
