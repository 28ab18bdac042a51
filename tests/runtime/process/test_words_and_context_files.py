from gsv.protocol import proc


def test_history_is_searched_inside_unspaced_scripts(me):
    me.chat("家里的暖气坏了")
    me.chat("明日Pythonを使う")
    for query, snippet in {"暖气": "家里的暖气坏了", "python": "明日Pythonを使う"}.items():
        assert [hit.snippet for hit in me.call(proc.Search(query)).hits] == [snippet]
    assert not me.call(proc.Search("气暖")).hits


def test_context_lists_what_it_does_not_load(me):
    for name in ("me.txt", "more/me.md", "._me.md"):
        me.put(f"context.d/{name}", "quinces")
    shown = me.call(proc.Context(me.spawn()))
    assert "quinces" not in str(shown)
    assert {"me.txt", "more", "._me.md"} <= {part.source.rpartition("/")[2] for part in shown.parts}
