import random
import re
from base64 import b64decode
from importlib.metadata import requires
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image
from support.model import Pause, call, refuse
from support.person import AGENT_HOME
from support.rows import opened

from gsv.base import pictures
from gsv.protocol import conversations, proc, storage

HEIC = (Path(__file__).parent / "data" / "red-left-blue-right-turned.heic").read_bytes()


def saved(picture, kind="PNG", **options):
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def seen(request):
    return [Image.open(BytesIO(b64decode(each))) for each in re.findall(rb";base64,([\w+/=]+)", request.raw)]


def dot(width):
    return proc.Attachment("image/png", saved(Image.new("RGB", (width, 1))))


def is_red_above_blue(picture):
    top, bottom = (picture.getpixel((picture.width // 2, picture.height * quarter // 4)) for quarter in (1, 3))
    return top[0] > 200 > top[2] and bottom[2] > 200 > bottom[0]


def test_a_photo_of_50_megapixels_is_shown_upright_small_and_without_its_metadata(me, model):
    photo, exif = Image.new("RGB", (8160, 6120), "blue"), Image.Exif()
    photo.paste("red", (0, 0, 4080, 6120))
    exif[0x0112], exif[0x010F] = 6, "A phone"
    me.run("look", media=[proc.Attachment("image/jpeg", saved(photo, "JPEG", exif=exif))])
    me.chat("again")
    [first], [second] = map(seen, model.requests)
    assert first.size == second.size == (1500, 2000) and is_red_above_blue(first) and not first.getexif()


def test_read_shows_heic_as_an_upright_jpeg(me, model):
    me.put(f"{AGENT_HOME}/IMG_1.HEIC", HEIC)
    model.script(call("Read", path="IMG_1.HEIC"))
    me.chat("go")
    [picture] = seen(model.requests[1])
    assert (picture.format, picture.size) == ("JPEG", (64, 128)) and is_red_above_blue(picture)


def test_without_a_heic_decoder_the_note_names_the_extra_and_other_pictures_work(monkeypatch):
    monkeypatch.setattr(pictures, "_HEIF_PLUGIN", "not_installed")
    assert "extra `heic`" in pictures.copy_for_model("image/heic", HEIC).problem
    assert pictures.copy_for_model("image/png", saved(Image.new("RGB", (1, 1)), "PNG")).mime_type == "image/png"
    assert not [each for each in requires("gsv-os") if each.startswith("pillow-heif") and "extra ==" not in each]


def test_a_damaged_picture_becomes_a_note(me, model):
    assert me.run("look", media=[proc.Attachment("image/heic", HEIC[:40])]).run.error is None
    assert b"its file is damaged" in model.requests[0].raw and not seen(model.requests[0])


def test_the_oldest_of_too_many_go_first_and_stay_gone(me, model):
    me.put(f"{AGENT_HOME}/p.png", dot(3).data)
    me.run("old", media=[dot(1)] * 12)
    model.script(call("Read", path="p.png"))
    me.run("new", media=[dot(2)] * 8)
    me.chat("again")
    widths = [[picture.width for picture in seen(request)] for request in model.requests]
    assert widths == [[1] * 12, [1] * 12 + [2] * 8, [1] + [2] * 8 + [3], [1] + [2] * 8 + [3]]
    assert b"The first 11 of the 12 images here were set aside for newer ones" in model.requests[-1].raw
    me.run("more", media=[dot(4)] * 15)
    assert [picture.width for picture in seen(model.requests[-1])] == [4] * 15
    assert b"The 12 images here were set aside" in model.requests[-1].raw
    me.run("last", media=[dot(5)] * 8)
    assert [picture.width for picture in seen(model.requests[-1])] == [4] * 2 + [5] * 8


@pytest.mark.parametrize("refusal", [(400, "At most 2 image(s) may be provided in one request."), (413, "Too large")])
def test_a_provider_that_takes_fewer_is_shown_the_newest(me, model, refusal):
    model.otherwise = lambda request: refuse(*refusal) if len(seen(request)) > 2 else "fine"
    for width in (1, 2, 3):
        assert me.run("look", media=[dot(width)]).run.text == "fine"
    assert [picture.width for picture in seen(model.requests[-1])] == [2, 3]


def test_a_model_that_cannot_see_gets_a_note(me, model):
    model.otherwise = lambda request: refuse(500, "image input is not supported") if seen(request) else "fine"
    assert me.run("look", media=[dot(1)]).run.text == "fine"
    assert b"You cannot see it" in model.requests[-1].raw


@pytest.mark.parametrize(("mode", "colour", "shown"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 2**15, 128), ("1", 0, 0)])
def test_colours_survive_scaling(mode, colour, shown):
    copy = pictures.copy_for_model("image/png", saved(Image.new(mode, (4000, 2), colour)))
    picture = Image.open(BytesIO(b64decode(copy.base64)))
    assert (picture.format, picture.size, picture.getpixel((0, 0))) == ("PNG", (2000, 1), (shown,) * 3)


def test_noise_is_made_to_fit_and_a_vast_picture_is_not_decoded():
    noise = Image.frombytes("RGB", (1400, 1400), random.Random(1).randbytes(3 * 1400**2))
    assert 0 < len(b64decode(pictures.copy_for_model("image/png", saved(noise)).base64)) <= pictures.MAX_BYTES
    assert "12000 x 12000" in pictures.copy_for_model("image/png", saved(Image.new("1", (12_000, 12_000)))).problem


def stored(kernel):
    sql = "SELECT (SELECT COUNT(*) FROM picture_parts), (SELECT MAX(LENGTH(entry)) FROM messages)"
    with opened(kernel) as tx:
        return tx.one(sql)


def test_a_picture_is_stored_beside_its_message_counted_once_shared_by_a_fork_and_erased(me, model, kernel):
    data = saved(Image.frombytes("RGB", (900, 900), random.Random(1).randbytes(3 * 900**2)))
    me.chat("hello")
    before, pid = me.call(storage.GetStorage()).history_bytes, me.spawn()
    me.run("look", pid, media=[proc.Attachment("image/png", data)])
    parts, longest = stored(kernel)
    assert parts == 3 and longest < 1000
    assert 0 < me.call(storage.GetStorage()).history_bytes - before - len(data) < 5000
    me.run("again", pid, conversation_id=me.call(conversations.Fork(pid)).conversation_id)
    assert len(seen(model.requests[-1])) == 1
    me.call(proc.Kill(pid, archive=False))
    assert (stored(kernel)[0], me.call(storage.GetStorage()).history_bytes) == (0, before)


def test_a_waiting_message_takes_its_picture_along_when_aborted_and_keeps_it_when_archived(me, model, kernel):
    model.script(pause := Pause())
    me.call(proc.Send("work", pid := me.spawn()))
    pause.reached()
    before = me.call(storage.GetStorage()).history_bytes
    me.call(proc.Abort(pid, me.call(proc.Send("look", pid, media=[dot(1)])).run_id))
    assert (stored(kernel)[0], me.call(storage.GetStorage()).history_bytes) == (0, before)
    me.call(proc.Send("look", pid, media=[dot(1)]))
    me.call(proc.Kill(pid))
    pause.release()
    assert stored(kernel)[0] == 1
    me.call(storage.DropStorage("archives"))
    assert stored(kernel)[0] == 0
