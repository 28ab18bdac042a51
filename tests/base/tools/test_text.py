import pytest

from gsv.base.tools import text
from gsv.protocol import fs
from gsv.protocol.errors import Conflict, Invalid, NotFound

SAMPLES = [
    ("gbk", "GB18030 (GBK)", "暖气坏了。请明天来修理。"),
    ("shift_jis", "Shift_JIS", "会議は明日の午後です。"),
    ("euc_jp", "EUC-JP", "会議は明日の午後です。"),
    ("big5", "Big5", "會議明天下午舉行。請準時"),
    ("euc_kr", "EUC-KR", "안녕하세요 회의는 내일입니다"),
    ("cp1251", "Windows-1251", "Привет, как дела? Счёт оплачен."),
    ("cp1250", "Windows-1250", "Zażółć gęślą jaźń, proszę pana"),
    ("cp1252", "Windows-1252", "JOSÉ\u2019S café"),
    ("cp1252", "Windows-1252", "città è più"),
    ("cp1252", "Windows-1252", "Müller;5 €"),
]


@pytest.mark.parametrize(("codec", "name", "line"), SAMPLES)
def test_a_legacy_encoding_is_read_named_searched_and_kept(me, codec, name, line):
    me.put("f.csv", f"{line}\nend\n".encode(codec))
    assert me.call(fs.Read("f.csv")).content == f"     1\t{line}\n     2\tend\n[Read as {name}.]"
    assert [match.content for match in me.call(fs.Search(line[:4])).matches] == [line]
    me.call(fs.Edit("f.csv", "end", line))
    assert me.call(fs.Read("f.csv")).size == len(f"{line}\n{line}\n".encode(codec))


def test_the_first_foreign_word_may_come_late_and_damaged_utf8_stays_utf8():
    assert text.readable(b"1,2\n" * 50_000 + "Привет, как дела".encode("cp1251")).endswith("дела")
    assert text.readable("Привет".encode()[:-1]) == "Приве\ufffd"
    assert text.readable("é\n".encode() + b"1,2\n" * 50_000 + b"\xff").startswith("é")


def test_edit_refuses_to_respell_other_characters(me):
    me.put("f", "会議は明日の午後です。a".encode("cp932") + b"\x87\x90")
    with pytest.raises(Invalid, match="other bytes"):
        me.call(fs.Edit("f", "a", "b"))


@pytest.mark.parametrize(
    ("real", "typed", "shown"), [("9.15\u202fAM", "9.15 AM", r"9.15\u202fAM"), ("cafe\u0301", "café", r"cafe\u0301")]
)
def test_read_finds_the_one_name_that_looks_the_same(me, real, typed, shown):
    me.put(real, "found")
    assert me.call(fs.Read(typed)).content.startswith(f'     1\tfound\n[The real name is "{shown}".')
    for call in (fs.Edit(typed, "found", "lost"), fs.Delete(typed), fs.Search("found", typed)):
        with pytest.raises(NotFound) as refusal:
            me.call(call)
        assert f'The real name is "{shown}".' in str(refusal.value)
    me.put(f"{real}\u200b", "another")
    with pytest.raises(NotFound):
        me.call(fs.Read(typed))


@pytest.mark.parametrize(
    ("content", "old", "shown"),
    [
        ("a\n5\u00a0kg\n", "5 kg", r'Line 2 has "5\xa0kg" where you gave "5 kg"'),
        ("a\r\nit\u2019s\r\n", "a\nit's", r'Line 2 has "it\u2019s"'),
        ("a \nb\n", "a\nb", 'Line 1 has "a " where you gave "a"'),
    ],
)
def test_edit_shows_a_difference_that_one_cannot_see(me, content, old, shown):
    me.put("f", content)
    with pytest.raises(Conflict) as refused:
        me.call(fs.Edit("f", old, "x"))
    assert shown in refused.value.message
