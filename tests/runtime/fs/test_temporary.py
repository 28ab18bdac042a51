from support.model import call
from support.rows import opened
from support.waiting import eventually

from gsv.protocol import fs


def listed(me):
    entries = me.call(fs.List("/tmp", recursive=True)).entries
    return {entry.path.removeprefix("/var/tmp/1000/") for entry in entries}


def upkeep_notes(kernel, path):
    def is_noted():
        kernel.clock.skip(seconds=3600)
        with opened(kernel) as tx:
            return tx.value("SELECT 1 FROM tmp_entries WHERE path = ?", f"/var/tmp/1000/{path}")

    eventually(is_noted)


def test_what_has_not_changed_in_tmp_for_a_month_goes_and_nothing_else(me, kernel, model):
    me.sh("mkdir -p /tmp/old/deep /tmp/used; echo stale > /tmp/old/deep/a; echo b > /tmp/used/b; echo c > ~/c")
    me.sh("echo kept > ~/kept; ln -s ~ /tmp/link")
    model.script(call("Read", path="/tmp/old/deep/a"))
    me.run()
    upkeep_notes(kernel, "link")
    kernel.clock.skip(days=20)
    me.sh("echo new > /tmp/used/new; mv ~/c /tmp/moved; touch -d 2001-01-01 /tmp/dated")
    upkeep_notes(kernel, "moved")
    kernel.clock.skip(days=11)
    eventually(lambda: kernel.clock.skip(seconds=3600) or "old" not in listed(me))
    assert listed(me) == {"used", "used/b", "used/new", "moved", "dated"}
    assert me.cat("~/kept") == "kept\n"
    with opened(kernel) as tx:
        assert not tx.all("SELECT 1 FROM blobs WHERE data = ?", b"stale\n")
        assert not tx.all("SELECT 1 FROM seen_versions")
    kernel.clock.skip(days=20)
    eventually(lambda: kernel.clock.skip(seconds=3600) or not listed(me))
    with opened(kernel) as tx:
        assert not tx.all("SELECT 1 FROM tmp_entries")
