import pytest

from gsv.runtime.shell.real.script_text import names_only_to_append, only_appends_to


@pytest.mark.parametrize(
    ("script", "appends"),
    [
        ("date >> log; tail -1 log > /dev/null", True),
        ('echo "$x" >> "$HOME/my files/log"', True),
        ("sort in >> $LOG 2>&1", True),
        ("echo a | tee -a d/log", True),
        ("python -c \"open('log', 'a').write('x')\"", True),
        ("printf 10 > log", False),
        ("echo a > log; echo b >> log", False),
        ("echo a >> $A; echo b > $B", False),
        ("echo a >> log.tmp; mv log.tmp log", False),
        ("echo a >> catalog; ./count", False),
    ],
)
def test_only_what_evidently_appends_is_merged_with_the_changes_of_others(script, appends):
    assert only_appends_to(script, "/home/user/log") == appends


def test_a_script_that_also_reads_a_file_may_be_waiting_for_it():
    assert names_only_to_append("mkdir -p d; echo a >> d/log; date | tee -a d/log", "/d/log")
    for script in ("until [ -s log ]; do :; done; echo a >> log", "echo a >> $LOG", "echo a >> log/x", "ls >> catalog"):
        assert not names_only_to_append(script, "/d/log")
