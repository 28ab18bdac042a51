from support.model import shell
from support.telegram import Refused
from support.waiting import eventually

from gsv.protocol import sched

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


def test_a_document_goes_in_and_files_come_back(chat, me, model):
    me.put("/home/agent/chart.png", PNG)
    model.script(shell("touch empty; give /home/user/attachments/*/*.pdf chart.png empty"), "Here.")
    chat.write(document=chat.file(b"%PDF-1.7 \xff", file_name="März 1.pdf", mime_type="application/pdf"))
    chat.said("no empty file")
    assert model.requests[0].said[0].strip().endswith("/März 1.pdf") and chat.texts[0] == "Here."
    assert chat.uploads == [("document", "März 1.pdf", b"%PDF-1.7 \xff"), ("photo", "chart.png", PNG)]


def test_a_schedules_picture_that_is_refused_as_a_photo_goes_as_a_document(chat, me):
    def refuse(arguments):
        raise Refused(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")

    chat.before["sendPhoto"] = refuse
    me.put("/tmp/long.png", PNG)
    job = me.call(sched.Add("daily", sched.Every(10**10), sched.CommandTarget("give /tmp/long.png")))
    me.call(sched.Run(job.id, "force"))
    assert eventually(lambda: chat.uploads) == [("document", "long.png", PNG)]
