from support.model import say


def test_a_stopped_answer_is_marked_in_the_chat(console, me, model):
    model.script("whole", say("half", finish="length"))
    me.chat("one")
    me.chat("two")
    answers = console.page("/chat/init:1000").xpath("//article[contains(@class, 'assistant')]")
    assert ["Stopped" in answer.text_content() for answer in answers] == [False, True]
