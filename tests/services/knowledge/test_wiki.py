import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.model import call, shell
from support.rows import opened
from support.waiting import eventually

from gsv.protocol import accounts, fs, knowledge, oversight, proc
from gsv.protocol.errors import Invalid
from gsv.protocol.shell import Exec
from gsv.services.knowledge.search import note_index as index
from gsv.services.knowledge.search import parts, shortlist

NOTES = "/home/user/knowledge"


def found(person, query, **options):
    return [hit.path.removeprefix(f"{NOTES}/") for hit in person.call(knowledge.Search(query, **options)).hits]


def forbid_reading(person, prefix, action):
    rule = {"match": "fs.read", "when": {"argPrefix": {"path": prefix}}, "action": action}
    person.set("users/1000/ai/tools/approval", json.dumps({"rules": [rule]}))


def test_the_note_about_the_subject_comes_first_with_its_best_passage(me):
    me.put(f"{NOTES}/diary.md", "A long day. " * 50 + "The boiler was serviced.")
    me.put(f"{NOTES}/house.md", "# House\n\nBoiler: in the cellar.\nThe boiler needs a service each May.\n")
    me.put(f"{NOTES}/x.md", "---\ntitle: Boiler servicing\n---\nCall the plumber.")
    me.put(f"{NOTES}/car.md", "The car needs a service.")
    assert found(me, "boilers service") == ["x.md", "house.md", "diary.md"]
    hits = me.call(knowledge.Search("boilers service")).hits
    passage = "Boiler: in the cellar. The boiler needs a service each May."
    assert hits[1] == knowledge.NoteHit(f"{NOTES}/house.md", "House", 3, passage)
    assert hits[2].snippet == "A long day. " * 50 + "The boiler was serviced."
    assert found(me, '"needs a service" car') == ["car.md"]


def test_a_question_finds_the_notes_that_hold_some_of_its_words(me):
    me.put(f"{NOTES}/wifi.md", "Password: hunter2")
    me.put(f"{NOTES}/other.md", "Nothing of the kind.")
    result = me.call(knowledge.Search("what's the wifi password at home?"))
    assert result.hits[0].path == f"{NOTES}/wifi.md" and not result.every_word


@pytest.mark.parametrize(
    ("saved", "query"),
    [
        ("Café in Zürich\r\n".encode("utf-8-sig"), "cafe zurich"),
        ("Café in Zürich".encode("utf-16"), "CAFÉ"),
        ("Café in Zürich".encode("cp1252"), "zürich"),
        ("明日は東京で会議です".encode(), "東京"),
        ("мой Пароль".encode(), "пароль"),
        ("the Zu\u0308rich\u00a0of\u00adﬁ\u200bce".encode(), '"zürich office"'),
        ("Straße in Łódź".encode(), "STRAS\u200dSE lodz"),
        ("Ο καφές είναι έτοιμος".encode(), "ΚΑΦΕΣ"),  # noqa: RUF001
        ("मेरी बेटी स्कूल जाती है".encode(), "स्कूल"),
        ("ذَهَبَ إلى المَدْرَسَة".encode(), "المدرسة"),
        ("내일 서울에서 회의".encode(), "서울"),
        ("ﾊﾟｽﾜｰﾄﾞはiPhoneに".encode(), "パスワード iphone"),
        (b"see user@example.org, C++ NOT (this)", "user@example.org c++ NOT (this"),
    ],
)
def test_notes_are_found_in_any_usual_encoding_and_script(me, saved, query):
    me.put(f"{NOTES}/Note.MD", saved)
    result = me.call(knowledge.Search(query))
    assert result.every_word and [hit.line for hit in result.hits] == [1]
    assert not {"\ufeff", "\r"} & set(result.hits[0].snippet)


def test_no_query_is_read_as_syntax(me, caplog):
    me.put(f"{NOTES}/a.md", "alpha")
    me.chat("alpha")
    pieces = st.sampled_from(['"', "*", "(", ")", ":", " ", "^", "-", "{", "\0", "OR", "NEAR", "place", "é", "東"])

    @settings(max_examples=40)
    @given(st.lists(pieces, max_size=8).map("".join))
    def check(noise):
        assert found(me, f"alpha {noise}") == ["a.md"]
        assert me.call(proc.Search(f"alpha {noise}")).ok

    check()
    assert "damaged" not in caplog.text
    with pytest.raises(Invalid, match="no word"):
        found(me, "* ?")


def test_search_is_current_after_every_kind_of_change(me, model):
    me.put(f"{NOTES}/a/one.md", "quokka")
    assert found(me, "quokka") == ["a/one.md"]
    me.sh("mv knowledge/a knowledge/b; echo wombat >> knowledge/b/one.md")
    assert found(me, "quokkawombat") == ["b/one.md"] and found(me, "quokka") == []
    model.script(call("Write", path=f"{NOTES}/b/one.md", content="numbat"), "done")
    me.run()
    assert found(me, "numbat") == ["b/one.md"] and found(me, "quokkawombat") == []
    me.call(oversight.Undo())
    assert found(me, "numbat") == [] and found(me, "quokkawombat") == ["b/one.md"]
    me.sh("mv knowledge/b elsewhere")
    assert found(me, "quokkawombat") == []
    assert "c/one.md" in me.sh("cp -r elsewhere knowledge/c; wiki search quokkawombat")
    assert "No note matches" in me.sh("rm -r knowledge/c; wiki search quokkawombat")


def test_a_search_does_not_save_a_script_that_changed_no_note(me):
    script = "echo x > draft; wiki search anything; echo many > /sys/config/ai/max_tools"
    assert "None of the script's changes were saved" in me.call(Exec(script)).error
    assert me.cat("draft") is None


def test_a_folder_of_notes_imports_with_fs_put(installation, tmp_path):
    for name in ("trips/Oslo 2024.md", ".trash/old.md", "photo.png"):
        (file := tmp_path / "vault" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("The fjord ferry leaves at nine.")
    installation.run("fs", "put", str(tmp_path / "vault"), "knowledge/vault")
    assert installation.run("wiki", "search", "ferries").stdout.splitlines()[1:] == [
        f"{NOTES}/vault/trips/Oslo 2024.md\t1\tOslo 2024\tThe fjord ferry leaves at nine."
    ]


def test_another_person_finds_only_what_is_shared_while_it_is(me, other, model):
    me.put(f"{NOTES}/private.md", "quokka")
    me.put(f"{NOTES}/family/list.md", "quokka")
    assert len(found(me, "quokka")) == 2 and found(other, "quokka") == []
    me.call(fs.Share(f"{NOTES}/family", "other"))
    assert found(other, "quokka") == ["family/list.md"]
    model.script(shell(f"wiki search quokka; wiki search quokka --in {NOTES}"), "done")
    other.run()
    assert other.results()[0].count("list.md") == 2 and "private" not in other.results()[0]
    me.call(fs.Unshare(f"{NOTES}/family", "other"))
    assert found(other, "quokka") == []


def test_an_agent_finds_its_own_and_its_owners_notes_within_modes_policy_and_mounts(me, model):
    me.call(accounts.CreateAccount("helper"))
    for path in ("open/a", "b", "closed", "denied/c", "/home/agent/knowledge/own", "/home/helper/knowledge/theirs"):
        me.put(f"{path}.md" if path.startswith("/") else f"{NOTES}/{path}.md", "quokka")
    me.sh("chmod 600 knowledge/closed.md")
    forbid_reading(me, f"{NOTES}/denied/", "deny")

    def seen_by(pid):
        model.script(shell("wiki search quokka | tail -n +2 | cut -f3 | sort"), "done")
        me.run(pid=pid)
        return me.results(pid)[0].split()

    assert seen_by(me.spawn()) == ["a", "b", "own"]
    assert seen_by(me.spawn(mounts=[proc.Mount("folder", f"{NOTES}/open")])) == ["a"]
    assert len(found(me, "quokka")) == 6


def test_a_note_that_the_policy_asks_about_is_shown_only_once_approved(me, model):
    me.put(f"{NOTES}/health/x.md", "quokka allergy")
    forbid_reading(me, f"{NOTES}/health/", "ask")
    model.script(shell("wiki search quokka"), "done")
    waiting = me.run()
    assert "health/x.md" in waiting.pending_hil.preview and me.results() == []
    me.answer(waiting)
    assert "quokka allergy" in me.results()[0]


def test_very_many_matches_hide_neither_a_title_nor_a_rare_word(me, monkeypatch):
    monkeypatch.setattr(shortlist, "NEWEST", 5)
    me.put(f"{NOTES}/a.md", "# Meeting\nabout a quokka")
    me.call(fs.Put([fs.Upload(f"{NOTES}/n{n}.md", data=b"the meeting") for n in range(30)]))
    assert found(me, "meeting", limit=1) == ["a.md"]
    assert found(me, "the quokka", limit=1) == ["a.md"]
    assert me.call(knowledge.Search("meeting", limit=3)).truncated


@pytest.mark.timeout(60)
def test_a_huge_note_is_searched_to_its_end(me):
    me.put(f"{NOTES}/log.md", "the day was as the one before\n" * 200_000 + "the Quokkas came")
    [hit] = me.call(knowledge.Search("the quokka")).hits
    assert hit.line + hit.snippet.count("before") == 200_001 and hit.snippet.endswith("the Quokkas came")


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 256)
    monkeypatch.setattr(parts, "_SLACK_BYTES", 128)
    monkeypatch.setattr(index, "_BATCH_BYTES", 1000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_word_and_phrase_of_a_long_note_is_found_on_its_line(me, small_parts, encoding):
    lines = [f"zürich{number}x café{number}x" for number in range(1, 41)]
    me.put(f"{NOTES}/long.md", "\r\n".join(lines).encode(encoding))
    for number, line in enumerate(lines, 1):
        [hit] = me.call(knowledge.Search(f'"{line}"')).hits
        assert (hit.title, hit.line + hit.snippet.split().index(line.split()[0]) // 2) == ("long", number)
    assert found(me, " ".join(f"{'zurich'[:cut]} {'zurich'[-cut:]}" for cut in range(1, 6))) == []


def test_a_long_note_has_every_word_however_far_apart_they_are(me, small_parts):
    me.put(f"{NOTES}/long.md", "# Zoo\nquokka\n" + "filler\n" * 300 + "wombat\n")
    me.put(f"{NOTES}/half.md", "quokka\n" * 300)
    for query in ("quokka wombat", "zoo wombat", "long filler"):
        result = me.call(knowledge.Search(query))
        assert result.every_word and [hit.title for hit in result.hits] == ["Zoo"]
    assert found(me, "quokka") == ["half.md", "long.md", "half.md", "half.md"]


def test_a_long_note_that_shrinks_or_goes_leaves_nothing_in_the_index(me, kernel, small_parts):
    for content, hits in (("filler\n" * 600 + "quokka", 1), ("filler\n" * 300, 0), ("filler\n" * 600 + "quokka", 1)):
        me.put(f"{NOTES}/long.md", content)
        assert len(found(me, "quokka")) == hits
    me.sh("rm knowledge/long.md")
    assert found(me, "filler") == []
    with opened(kernel) as tx:
        assert [tx.value(f"SELECT COUNT(*) FROM {name}") for name in ("note_texts", "note_words", "stale_notes")] == [
            0
        ] * 3


def test_a_search_ends_while_a_long_note_keeps_changing_and_the_next_is_current(me, small_parts, monkeypatch):
    me.put(f"{NOTES}/long.md", "filler\n" * 600 + "quokka")
    index_some = index.index_some

    def after_a_change(tx, folder, start):
        tx.run("UPDATE note_texts SET ref = 'of an older version'")
        return index_some(tx, folder, start)

    with monkeypatch.context() as patch:
        patch.setattr(index, "index_some", after_a_change)
        assert found(me, "quokka") == ["long.md"]
    me.put(f"{NOTES}/long.md", "wombat\n" + "filler\n" * 600)
    assert found(me, "wombat") == ["long.md"] and found(me, "quokka") == []


def test_a_folder_without_an_index_says_so(me):
    with pytest.raises(Invalid, match="grep -r"):
        found(me, "x", folder="context.d")
    assert "is a link or a file" in me.sh("mv knowledge notes; ln -s notes knowledge; wiki search x")


def test_an_import_is_indexed_before_any_search(me, kernel):
    me.call(fs.Put([fs.Upload(f"{NOTES}/{number}.md", data=b"walrus") for number in range(450)]))
    with opened(kernel) as tx:
        eventually(lambda: tx.all("SELECT COUNT(*) FROM note_texts") == [(450,)])


def test_a_date_in_a_name_is_found_as_people_say_it(me):
    for day in ("2024-03-05", "2024-04-09"):
        me.put(f"{NOTES}/{day}.md", "Lunch with Ann.")
    assert found(me, "who did I have lunch with on 5 March?")[0] == "2024-03-05.md"


def test_the_manual_is_searched_by_passage(me, each_shell):
    assert json.loads(me.sh("man -k reindex damaged --json"))["hits"][0]["text"].count("reindex") == 1
