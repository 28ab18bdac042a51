import pytest

from gsv.server.console.everyday import plain, step


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It has 5 messages waiting (config/proc/max_inbox). Try later.", "It has 5 messages waiting. Try later."),
        ("No answer.\nSee `gsv proc history --pid proc:12ab`.", "No answer."),
        ("Scheduled “a”, at 9.30. Undo: gsv sched remove sched-1", "Scheduled “a”, at 9.30."),
        ("proc:0a1b2c3d-11 failed", "An agent failed"),
        ("No such file\n[Exit status 3]", "No such file\nThe command failed, with status 3."),
        ("A limit stopped proc:0a1b2c3d-11", "A limit stopped an agent"),
        (
            "Read /home/user/config/a and https://x.example/ai/b.",
            "Read /home/user/config/a and https://x.example/ai/b.",
        ),
    ],
)
def test_what_was_written_for_a_terminal_is_left_to_the_details(text, shown):
    assert plain(text) == shown


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("proc spawn --prompt 'a; b'", ("Start a helper", "")),
        ("sched list; rm -r notes", ("Run", "sched list; rm -r notes")),
        ('give "$(rm a)"', ("Run", 'give "$(rm a)"')),
        ("proc wait proc:12ab34 | head", ("Run", "proc wait … | head")),
    ],
)
def test_a_friendly_name_never_hides_a_second_command(script, named):
    assert step("Shell", {"input": script}) == named
