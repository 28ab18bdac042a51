from gsv.base.commands.native_invocation import NativeInvocation
from gsv.cli.catalog import GSV
from gsv.cli.chat.live_view import LiveView
from gsv.cli.chat.plain_view import PlainView
from gsv.protocol.signals import Progress


def downloading(done):
    return Progress("p", "r", "default", "Downloading a model with a very long name indeed", done, 100)


def test_without_a_terminal_progress_is_an_occasional_line():
    streams = NativeInvocation(GSV, call=None, stdin=b"", cwd="/", python=None)
    view = PlainView(streams)
    for done in range(101):
        view.show(downloading(done))
    assert [line.rpartition(" ")[2] for line in streams.stderr.decode().splitlines()] == ["0%", "100%"]
    assert not streams.stdout


def test_on_a_narrow_terminal_the_bar_fits_one_line(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "50", "LINES": "20"}.items():
        monkeypatch.setenv(name, value)
    view = LiveView()
    view.show(downloading(50))
    view.tick()
    frame = capsys.readouterr().out
    view.pause()
    assert all(part in frame for part in ("Downloading", "…", "━", "50%"))
    assert "\n" not in frame
