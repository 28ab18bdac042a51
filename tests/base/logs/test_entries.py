import logging
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsv.base.logs.entries import EntryFormatter
from gsv.base.logs.files import entry
from gsv.base.logs.redaction import redacted, remember_environment

SECRET = "hunter"  # too short and plain to be known by anything but its place


@pytest.mark.parametrize(
    "text",
    [
        f"Cannot reach postgresql://gsv:{SECRET}@db:5432/gsv.",
        f"postgresql://gsv:a/b@{SECRET}@db/gsv",
        f"postgresql://gsv:{SECRET}/x@db/gsv",
        f"host=db password={SECRET} user=gsv",
        f"url='https://hooks.test/services/T0/{SECRET}'",
        f"URL('https://api.test/v1?key={SECRET}')",
        f"POST /bot123456789:{SECRET}{'a' * 29}/getUpdates",
        f"Credentials(username='owner', password='two \\' {SECRET}')",
        f'{{"apiKey": "{SECRET}"}}',
        f"Authorization: Basic {SECRET}",
        f"(b'Authorization', b'Basic {SECRET}')",
        f"Cookie: a=b; gsv={SECRET}",
        f"sent Bearer {SECRET}",
        f"bad gsv_user_{SECRET}{'a' * 37}",
        f"Incorrect: sk-ant-{SECRET}",
        f"rejected AIzaSy0{SECRET}_9XkQ-p3Lm8Zt",
        f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----",
    ],
)
def test_a_secret_is_known_by_its_shape(text):
    assert SECRET not in redacted(text)


@pytest.mark.parametrize(
    "text",
    [
        "Run run-0123456789abcdef of proc:0123456789ab failed on connection-0123456789abcdef",
        "Ready at ws://127.0.0.1:8787/ws",
        "Cannot connect to http://[::1]:8080.",
        'File "/usr/lib/python3.11/site-packages/_core.cpython-311-x86_64-linux-gnu.so", line 3, in _take_steps',
        "KeyError: 'missing'",
        "Set ai/max_tokens: it is 0.",
    ],
)
def test_what_an_operator_needs_is_kept(text):
    assert redacted(text) == text


def test_secrets_of_the_environment_are_known_by_value(monkeypatch):
    monkeypatch.setenv("GSV_DATABASE_URL", "postgresql://gsv:plain%20words@db/gsv")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=otherwords,b=c")
    remember_environment()
    assert redacted("plain words, otherwords") == "[secret], [secret]"


def formatted(text):
    return EntryFormatter().format(entry("gsv", logging.INFO, text))


@given(st.text(st.characters() | st.sampled_from("\n\r\x1b\x9b\u2028\u202e\udc80")))
def test_no_text_starts_a_line_or_drives_the_terminal(text):
    first, *others = formatted(text).encode().decode().splitlines()
    assert all(line.startswith("    | ") for line in others)
    assert "".join([first, *others]).isprintable()


@pytest.mark.parametrize("unit", ["a://", "key='", "1", "@", "a://@/", "-----BEGIN ", "x "])
def test_a_long_entry_is_cut_and_keeps_both_ends(unit):
    text = formatted(f"first\n{unit * 100_000}\nlast")
    assert len(text) < 40_000 and "first" in text and text.endswith("last")


def test_a_cut_leaves_no_part_of_a_secret():
    assert not re.search("gsv_|Q", formatted(f"gsv_user_{'Q' * 43} " * 1000))
