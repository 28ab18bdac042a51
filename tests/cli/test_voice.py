import subprocess
from base64 import b64encode
from pathlib import Path

import pytest
from cli.test_chat import PNG
from services.voice.recordings import codec_of, tone
from services.voice.stand_in import HEARD, VoiceService


@pytest.fixture
def service(me, gsv, tmp_path, monkeypatch):
    """Also a host with no player, and a scratch working directory."""
    service = VoiceService()
    service.serve(me, "openai")
    (tmp_path / "bin").mkdir()
    gsv.env |= {"PATH": str(tmp_path / "bin"), "TMPDIR": str(tmp_path)}
    monkeypatch.chdir(tmp_path)
    Path("note.m4a").write_bytes(tone("m4a"))
    yield service
    service.close()


def install_player(script):
    Path("bin/afplay").write_text(f"#!/bin/sh\n{script}\n")
    Path("bin/afplay").chmod(0o755)


def test_transcribe_prints_the_text_of_a_file_or_a_pipe(gsv, service):
    assert gsv("transcribe", "note.m4a").stdout == f"{HEARD}\n"
    with Path("note.m4a").open("rb") as note, gsv.start("transcribe", "-", stdin=note) as piped:
        assert piped.communicate(timeout=20)[0].decode() == f"{HEARD}\n"
    Path("notes.txt").write_text("words")
    assert "not a recording" in gsv("transcribe", "notes.txt", status=1).stderr


def test_speak_saves_in_the_format_of_the_name_or_says_where(gsv, service):
    gsv("speak", "Hello", "-o", "hello.ogg")
    assert codec_of(Path("hello.ogg").read_bytes()) == "opus"
    assert Path(gsv("speak", "Hello").stdout.strip()).read_bytes() == tone("mp3")
    with gsv.start("speak", "Hello", "-o", "-", stdin=subprocess.DEVNULL) as piped:
        assert piped.communicate(timeout=20)[0] == tone("mp3")
    assert ".mp3" in gsv("speak", "Hello", "-o", "notes.md", status=2).stderr
    assert gsv.json("speak", "🎉")["skipped"]


def test_a_lone_recording_is_the_message_and_without_a_player_the_answer_is_saved(gsv, service, model):
    model.script("I **will**.")
    done = gsv("chat", "--attach", "note.m4a", "--speak")
    assert (model.requests[0].said, done.stdout) == ([HEARD], "I **will**.\n")
    assert service.requests[-1].fields["input"] == "I will."
    saved = Path(done.stderr.split()[-1])
    assert (saved.read_bytes(), saved.stat().st_mode & 0o077) == (tone("mp3"), 0)


def test_a_player_gets_the_answer_and_no_file_stays(gsv, service):
    install_player('/bin/cp "$1" played')
    gsv("chat", "hi", "--speak")
    assert Path("played").read_bytes() == tone("mp3")
    assert not list(Path().glob("gsv-speech-*"))


def test_a_player_that_fails_loses_nothing(gsv, service, terminal):
    install_player("exit 1")
    assert terminal(gsv, "speak", "Hello").status() == 0
    assert [file.read_bytes() for file in Path().glob("gsv-speech-*")] == [tone("mp3")]


def test_recordings_images_and_text_go_together(gsv, service, model):
    Path("dot").write_bytes(PNG)
    Path("plan.md").write_text("```\nferns\n```\n")
    gsv("chat", "Compare", "--attach", "note.m4a", "--attach", "dot", "--attach", "plan.md")
    assert model.requests[0].last.startswith(
        f"Compare\n\nTranscript of the attached recording note.m4a:\n```\n{HEARD}\n```"
        "\n\nAttached file plan.md:\n````\n```\nferns\n```\n````"
    )
    assert b64encode(PNG) in model.requests[0].raw


@pytest.mark.parametrize("content", [b"%PDF-1.7", b"PK\3\4\0", b"a" * 1_000_001], ids=["pdf", "zip", "long"])
def test_another_file_is_saved_and_only_named(gsv, me, service, model, content):
    Path("other").write_bytes(content)
    gsv("chat", "hi", "--attach", "other")
    hi, path = model.requests[0].said[0].split("\n\nAttached file: ")
    assert (hi, me.cat(path)) == ("hi", content.decode())


def test_a_missing_file_stops_the_message_before_anything_is_paid(gsv, service, model):
    gsv("chat", "hi", "--attach", "note.m4a", "--attach", "other", status=1)
    assert (service.requests, model.requests) == ([], [])


def test_a_video_is_kept_and_its_sound_is_not_taken_for_the_person(gsv, me, service, model):
    Path("clip.mp4").write_bytes(video := b"\0\0\0\x18ftypisom and pictures")
    gsv("chat", "--attach", "clip.mp4")
    [said] = model.requests[0].said
    assert me.cat(said.split()[-1]) == video.decode()
    assert said.startswith(f"Transcript of the attached recording clip.mp4:\n```\n{HEARD}\n```")
