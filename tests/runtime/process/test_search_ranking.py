from gsv.protocol import proc
from gsv.services.knowledge.search import shortlist


def test_of_very_many_matches_the_best_of_the_newest_come_first(me, monkeypatch):
    monkeypatch.setattr(shortlist, "NEWEST", 2)
    monkeypatch.setattr(shortlist, "_OF_A_TERM", 2)
    old, new = me.spawn(), me.spawn()
    me.chat("pear pear pear", old)
    me.chat("pear pear", new)
    me.chat("a pear among a good many other words", new)

    def found(**options):
        return [hit.snippet for hit in me.call(proc.Search("pear", **options)).hits]

    assert found() == ["pear pear", "a pear among a good many other words"]
    assert found(pid=old) == ["pear pear pear"]
