import threading
from base64 import b64decode, b64encode

import pydantic
import pytest
from openai.types.audio import SpeechCreateParams, TranscriptionCreateParams, TranslationCreateParams
from openai.types.chat import ChatCompletionMessage, CompletionCreateParams
from services.voice.recordings import samples_of, stated_seconds, tone
from services.voice.stand_in import HEARD, as_json
from support.model import shell

from gsv.models.voice.hosted.openai_audio import OpenAiAudio
from gsv.models.voice.hosted.service import Account
from gsv.protocol import errors, oversight
from gsv.protocol.voice import Recording, Segment, Speak, Transcribe

NOTE = tone("m4a")
TRANSCRIBE = Transcribe(Recording.of(NOTE, "audio/mp4"))


def spent(person):
    return person.call(oversight.GetUsage()).budgets[0].spent_usd


def field_names(params):
    variants = getattr(params, "__args__", [params])
    return {name for variant in variants for name in variant.__annotations__}


def test_workers_ai_transcribes_with_the_default_model(me, service):
    service.serve(me, "workers-ai")
    recording = Recording(f"data:audio/mp4;codecs=aac;base64,{TRANSCRIBE.audio.data}", "audio/mp4; codecs=aac")
    result = me.call(Transcribe(recording, "de-AT", "Ferns", "translate"))
    assert (result.text, result.language, result.duration) == (HEARD, "en", 60)
    assert result.segments == [Segment(0, 60, HEARD)]
    (request,) = service.requests
    assert (request.path, request.key) == ("/ai/run/@cf/openai/whisper-large-v3-turbo", "Bearer voice-key")
    assert b64decode(request.fields.pop("audio")) == NOTE
    assert request.fields == {
        "task": "translate",
        "vad_filter": True,
        "condition_on_previous_text": False,
        "language": "de",
        "initial_prompt": "Ferns",
    }


def test_workers_ai_speaks_by_the_settings_unless_the_call_says_otherwise(me, service):
    service.serve(me, "workers-ai")
    result = me.call(Speak("**Hello**"))
    assert (result.provider, result.model, result.voice) == ("workers-ai", "@cf/deepgram/aura-2-en", "luna")
    assert (result.audio.content(), result.audio.mime_type) == (tone("mp3"), "audio/mpeg")
    me.set("config/ai/speech/speaker", "apollo")
    me.set("config/ai/speech/encoding", "opus")
    me.call(Speak("**Hello**", "plain"))
    me.call(Speak("Hello", voice="iris", encoding="linear16", sample_rate=16_000))
    assert me.call(Speak("Salut", model="@cf/myshell-ai/melotts", language="fr", encoding="mp3")).audio == result.audio
    assert [request.fields for request in service.requests] == [
        {"text": "Hello.", "speaker": "luna", "encoding": "mp3"},
        {"text": "**Hello**", "speaker": "apollo", "encoding": "opus", "container": "ogg"},
        {"text": "Hello.", "speaker": "iris", "encoding": "linear16", "container": "wav", "sample_rate": 16_000},
        {"prompt": "Salut.", "lang": "fr"},
    ]


def test_openai_gets_the_fields_of_its_sdk_and_none_of_cloudflares_names(me, service):
    service.serve(me, "openai")
    me.set("config/ai/speech/model", "@cf/deepgram/aura-2-en")
    me.set("config/ai/speech/speaker", "luna")
    me.call(Speak("Hello"))
    mislabelled = Recording.of(NOTE, "audio/wav")
    assert me.call(Transcribe(mislabelled, "en", 'Ferns\r\n"é"')).segments == [Segment(0, 60, HEARD)]
    me.call(Transcribe(mislabelled, "de", mode="translate"))
    me.set("config/ai/transcription/model", "gpt-4o-transcribe")
    assert me.call(TRANSCRIBE).text == HEARD

    speech, transcription, translation, newer = service.requests
    assert pydantic.TypeAdapter(SpeechCreateParams).validate_python(speech.fields) == speech.fields
    assert (speech.path, speech.fields["model"], speech.fields["voice"]) == ("/v1/audio/speech", "tts-1", "alloy")
    assert (transcription.path, transcription.filename) == ("/v1/audio/transcriptions", "audio.m4a")
    assert (transcription.fields["file"], transcription.fields["prompt"]) == (NOTE, 'Ferns\r\n"é"')
    assert set(transcription.fields) <= field_names(TranscriptionCreateParams)
    assert translation.path == "/v1/audio/translations"
    assert set(translation.fields) <= field_names(TranslationCreateParams)
    assert newer.fields["response_format"] == "json"


@pytest.mark.parametrize("encoding", ["mp3", "opus", "linear16", "aac", "flac"])
def test_a_long_text_is_split_and_comes_back_as_one_whole_file(me, service, encoding):
    service.serve(me, "workers-ai")
    text = "This is a sentence. " * 250
    result = me.call(Speak(text, encoding=encoding))
    assert " ".join(request.fields["text"] for request in service.requests) == text.strip()
    assert [len(request.fields["text"]) for request in service.requests] == [1999, 1999, 999]
    audio = result.audio.content()
    assert len(samples_of(audio)) / 16_000 == pytest.approx(3, abs=0.3)
    assert stated_seconds(audio) == pytest.approx(3, abs=0.3)
    assert result.encoding == ("linear16" if encoding == "flac" else encoding)


def test_nothing_speakable_is_skipped_without_a_request(me, service):
    service.serve(me, "openai")
    result = me.call(Speak("---\n🎉"))
    assert (result.skipped, result.audio, service.requests) == (True, None, [])


def test_max_bytes_holds_to_the_byte_and_only_an_administrator_raises_it(me, other, service):
    service.serve(me, "openai")
    me.set("config/ai/transcription/max_bytes", 100)
    other.call(Transcribe(Recording.of(b"x" * 100, "audio/mpeg")))
    with pytest.raises(errors.TooLarge, match=r"101 bytes.*max_bytes"):
        other.call(Transcribe(Recording.of(b"x" * 101, "audio/mpeg")))
    with pytest.raises(errors.Forbidden):
        other.set("users/1002/ai/transcription/max_bytes", 101)
    assert len(service.requests) == 1


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (Transcribe(Recording("eA==", "image/png")), "not an audio type"),
        (Transcribe(Recording("eA==", "audio/x\r\nA: b")), "not an audio type"),
        (Transcribe(Recording("né!", "audio/wav")), "base64"),
        (Transcribe(Recording("", "audio/wav")), "empty"),
        (Speak("Hi", language="English"), "language code"),
        (Speak("Hi", encoding="mp3", container="ogg"), "container"),
        (Speak("Hi", model="@cf/../../tokens"), "no Workers AI model"),
    ],
)
def test_bad_arguments_are_explained_and_cost_nothing(me, service, call, complaint):
    service.serve(me, "workers-ai")
    with pytest.raises(errors.Invalid, match=complaint):
        me.call(call)
    assert (service.requests, spent(me)) == ([], 0)


@pytest.mark.parametrize(
    ("answer", "call", "complaint"),
    [
        (as_json({"errors": [{"message": "bad voice-key"}]}, 401), Speak("Hi"), r"bad \*\*\*.*ai/speech/api_key"),
        (as_json({"errors": [{"code": 3006, "message": "too large"}]}, 413), TRANSCRIBE, "Send less"),
        (as_json({"success": False, "errors": [{"message": "no luck"}]}), Speak("Hi"), "no luck"),
        ((200, "text/html", b"<html>Sign in"), Speak("Hi"), "ai/speech/endpoint"),
        ((200, "text/html", b"<html>Sign in"), TRANSCRIBE, "ai/transcription/endpoint"),
        (as_json({"result": {"text": " "}}), TRANSCRIBE, "No speech"),
    ],
)
def test_a_failure_names_its_remedy_and_never_the_key(me, service, answer, call, complaint):
    service.serve(me, "workers-ai")
    service.answers.append(answer)
    with pytest.raises(errors.SyscallError, match=complaint):
        me.call(call)


def test_a_busy_service_is_asked_again(me, service):
    service.serve(me, "openai")
    service.answers.append(as_json({}, 429))
    assert me.call(Speak("Hi")).audio.content() == tone("mp3")


@pytest.mark.parametrize(("task", "call"), [("speech", Speak("Hi")), ("transcription", TRANSCRIBE)])
def test_timeout_ms_holds_and_the_call_still_counts(me, service, task, call):
    service.serve(me, "openai")
    me.set(f"config/ai/{task}/timeout_ms", 100)
    service.answers.append(hanging := threading.Event())
    with pytest.raises(errors.TimedOut, match=f"0.1 s.*ai/{task}/timeout_ms"):
        me.call(call)
    hanging.set()
    assert spent(me) > 0


def test_a_persons_own_endpoint_gets_no_wider_key_and_obeys_the_address_rules(me, other, service):
    service.serve(me, "openai")
    other.set("users/1002/ai/speech/endpoint", f"{service.url}/own/audio/speech")
    with pytest.raises(errors.Forbidden, match=r"ai/speech/endpoint.*allow_private"):
        other.call(Speak("Hi"))
    assert not service.requests
    me.set("config/net/allow_private", "127.0.0.1")
    other.call(Speak("Hi"))
    assert [(request.path, request.key) for request in service.requests] == [("/own/audio/speech", None)]


def test_each_person_pays_for_their_own_calls(me, other, service):
    service.serve(me, "openai")
    me.call(TRANSCRIBE)
    other.call(TRANSCRIBE)
    for person in (me, other):
        (row,) = person.call(oversight.GetUsage()).models
        assert (row.key, row.calls, row.cost_usd) == ("whisper-1", 1, 0.006)


def test_an_agent_speaks_and_listens_in_its_shell_until_the_budget_ends(me, model, service):
    service.serve(me, "openai")
    me.set("config/ai/budget/daily_usd", "0.04")
    model.script(shell(f"speak {'a' * 1000} -o a.mp3; transcribe a.mp3; speak {'a' * 1000} -o b.mp3; ls"))
    me.run()
    (output,) = me.results()
    assert HEARD in output and "daily budget" in output and "a.mp3" in output and "b.mp3" not in output
    assert len(service.requests) == 2


def test_a_server_that_takes_no_key_costs_nothing(me, service):
    service.serve(me, "openai", key=None)
    me.call(TRANSCRIBE)
    me.call(Speak("Hi"))
    assert (len(service.requests), spent(me)) == (2, 0)


def test_openai_itself_gets_models_that_it_still_runs(me, service):
    for task, model in (("transcription", "gpt-transcribe"), ("speech", "gpt-audio-1.5")):
        assert OpenAiAudio(None, Account(task, None, "key", None, 30, None), None).model == model
        service.serve(me, "openai")
        me.set(f"config/ai/{task}/model", model)

    def completion(transcript):
        audio = {"id": "a", "data": b64encode(tone("mp3")).decode(), "expires_at": 0, "transcript": transcript}
        return as_json({"choices": [{"message": ChatCompletionMessage(role="assistant", audio=audio).to_dict()}]})

    heard = {"text": HEARD, "languages": [{"code": "de"}], "usage": {"type": "duration", "seconds": 7}}
    service.answers += [as_json(heard), completion("Is the build green?"), completion("Yes, all tests passed.")]
    result = me.call(Transcribe(TRANSCRIBE.audio, "de"))
    assert (result.language, result.duration) == ("de", 7)
    assert me.call(Speak("Is the build green?")).audio.content() == tone("mp3")
    with pytest.raises(errors.Unavailable, match="other than the text"):
        me.call(Speak("Is the build green?"))
    with pytest.raises(errors.Invalid, match="cannot translate"):
        me.call(Transcribe(TRANSCRIBE.audio, mode="translate"))
    listening, speaking, _ = service.requests
    assert listening.fields["languages[]"] == "de" and "language" not in listening.fields
    assert speaking.path == "/v1/chat/completions" and speaking.fields.keys() <= field_names(CompletionCreateParams)
