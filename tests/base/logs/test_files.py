import logging
import re
import signal
import socket
import subprocess
import sys
import textwrap
from urllib.parse import urlsplit

import pytest

from gsv.base.logs import files, reading
from gsv.base.logs.files import LogFile, entry
from gsv.base.logs.redaction import redacted


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", 1000)
    monkeypatch.setattr(reading, "_POLL_SECONDS", 0)
    return LogFile(tmp_path / "a.log")


def write(log, numbers):
    for number in numbers:
        log.handle(entry("gsv", logging.INFO, f"#{number}"))


def numbers_in(data):
    return [int(number) for number in re.findall(rb"#(\d+)", data)]


def test_parts_are_few_small_and_private_and_the_end_is_read_across_them(log, tmp_path):
    write(log, range(500))
    assert sorted(tmp_path.iterdir()) == files.parts(log.path)
    assert all(part.stat().st_size <= 1000 and part.stat().st_mode & 0o077 == 0 for part in tmp_path.iterdir())
    assert numbers_in(*reading.read(log.path, 60, follow=False)) == list(range(440, 500))


def test_following_misses_and_repeats_nothing(log):
    write(log, range(30))
    followed = reading.read(log.path, 1, follow=True)
    seen, written = next(followed), 30
    for count in (1, 0, 30, 60, 5):
        write(log, range(written, written := written + count))
        seen += next(followed)
    assert numbers_in(seen) == list(range(29, written))
    log.path.write_bytes(b"")
    next(followed)
    write(log, [1000])
    assert numbers_in(next(followed)) == [1000]
    log.path.unlink()
    write(log, [1001])
    assert numbers_in(next(followed))[-1] == 1001


def test_entries_that_cannot_be_written_are_counted(log):
    log.path.symlink_to("missing/folder")
    write(log, range(3))
    log.path.unlink()
    write(log, [3])
    assert "3 entries were lost" in log.path.read_text() and numbers_in(log.path.read_bytes()) == [3]


def run_captured(path, body):
    program = (
        "import logging, os, pathlib, resource, subprocess, sys, threading, time, warnings\n"
        "from gsv.base.logs import capture, files\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "log, path = logging.getLogger('gsv'), pathlib.Path(sys.argv[1])\n"
        f"with capture.logging_to(path):\n{textwrap.indent(textwrap.dedent(body), '  ')}"
    )
    return subprocess.run([sys.executable, "-", path], input=program, capture_output=True, text=True, timeout=60)


def test_every_way_of_speaking_is_captured_and_redacted(tmp_path):
    body = r"""
        said = " https://hooks.test/hunter \x1b[2J\n2030-01-01 forged"
        logging.getLogger("library").warning("logger%s", said)
        logging.getLogger("library").info("chatter")
        log.info("%d", "a mistake")
        warnings.warn("warning" + said)
        subprocess.run(["echo", "child" + said], stdout=2)
        thread = threading.Thread(target=lambda: int("thread" + said))
        thread.start(), thread.join()
        raise RuntimeError("crash" + said)
    """
    done = run_captured(tmp_path / "a.log", body)
    text = (tmp_path / "a.log").read_text()
    assert (done.returncode, done.stderr) == (1, text)
    assert all(f"{way} https://hooks.test/…" in text for way in ("logger", "warning", "child", "thread", "crash"))
    assert "TypeError in logging" in text
    assert not re.search("hunter|\x1b|^2030|chatter", text, re.M)


def test_a_hard_crash_reaches_the_newest_part(tmp_path):
    (tmp_path / "a.log").write_bytes(bytes(files.PART_BYTES))
    body = """
        log.info("first"), log.info("second")
        while not path.with_name("a.log.1").exists() or not path.exists() or "second" not in path.read_text():
            time.sleep(0.01)
        os.abort()
    """
    assert run_captured(tmp_path / "a.log", body).returncode == -signal.SIGABRT
    assert "Fatal Python error: Aborted" in (tmp_path / "a.log").read_text()


def test_a_disk_that_hangs_makes_nobody_wait(tmp_path):
    body = """
        capture._WAITING_ENTRIES = 10
        os.mkfifo(path)  # opening it blocks until there is a reader
        for number in range(100):
            log.info("entry")
        reader = os.open(path, os.O_RDWR)
    """
    done = run_captured(tmp_path / "a.log", body)
    assert done.returncode == 0 and re.search(r"\d\d entries were lost", done.stderr)


def test_secrets_that_the_kernel_is_given_are_known_by_value(me):
    me.set("config/ai/api_key", "only plain words")
    assert redacted("ValueError: only plain words") == "ValueError: [secret]"


def test_a_strangers_bad_request_is_not_logged(installation):
    address = urlsplit(installation.home.running_kernel().url)
    with socket.create_connection((address.hostname, address.port)) as stranger:
        stranger.sendall(b"GET /health HTTP/1.1\r\nHost: a\r\nnot a header hunter\r\n\r\n")
        assert b" 400 " in stranger.recv(1000)
    installation.run("kernel", "stop")
    said = [line.split()[4] for line in installation.run("kernel", "logs").stdout.splitlines()]
    assert said == ["Starting", "Ready", "Stopped"]
