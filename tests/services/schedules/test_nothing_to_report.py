from support.waiting import eventually

from gsv.protocol import notices


def test_a_job_with_nothing_to_report_posts_nothing_and_remembers_its_last_news(me, model, kernel):
    answers = ["It costs 5.", "Nothing to report.", "**Nothing changed.**", "Nothing changed but the price: 4."]
    model.script(*answers)
    me.sh("sched add --name price --every 1d 'Watch the price.'")
    for count in range(1, 5):
        me.sh("sched run price --force")
        eventually(lambda count=count: len(kernel.rows("SELECT 1 FROM job_runs WHERE status = 'ok'")) == count)
    assert {it.text for it in me.call(notices.List()).notices if it.kind == "result"} == {answers[0], answers[3]}
    assert all(words in str(model.requests[-1].messages) for words in ("It costs 5.", "Nothing to report."))
