import asyncio
import math
import time
from functools import partial

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, ThreadedCompleter
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Dimension,
    Float,
    FloatContainer,
    HSplit,
    Layout,
    UIControl,
    Window,
)
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from rich.text import Text

from gsv.cli.chat import questions
from gsv.cli.chat.commands import GOODBYES
from gsv.cli.chat.feed import Lost
from gsv.cli.chat.screen import bars
from gsv.cli.chat.screen.completer import ChatCompleter
from gsv.cli.chat.screen.controls import Painted
from gsv.cli.chat.screen.state import Chat
from gsv.cli.chat.session import Session, Shown
from gsv.protocol import proc, signals

_TYPING_PAUSE_S = 1.5  # until then, a `y` belongs to the message being written, not to a question that just came
_ESCAPE_WAIT_S = 0.05
_INPUT_LINES = _MENU_LINES = 8


class Screen:
    def __init__(self, session: Session, only_request: str | None = None) -> None:
        self._only_request = only_request
        self._chat = Chat(session, self._post)
        self._history = InMemoryHistory()
        self._completer = ChatCompleter(session, self._chat.feed)
        takes_input = only_request is None
        self._draft = Buffer(
            completer=ThreadedCompleter(self._completer),
            complete_while_typing=True,
            history=self._history,
            read_only=not takes_input,
            on_text_changed=self._note_typing,
        )
        self._typed_at = self._answered_at = -math.inf
        self._app: Application[None] = Application(
            self._layout(takes_input),
            key_bindings=self._keys(),
            full_screen=True,
            mouse_support=True,
            min_redraw_interval=0.03,
        )
        self._app.ttimeoutlen = self._app.timeoutlen = _ESCAPE_WAIT_S

    def run(self) -> signals.Finished | None:
        """Returns the outcome of the last request."""
        with self._chat.session.host.notes_to(lambda text: self._post(Shown(text))):
            asyncio.run(self._run())
        return self._chat.finished

    @property
    def is_busy(self) -> bool:
        return self._chat.has_request

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        if self._only_request:
            self._chat.send(self._only_request)
        try:
            await self._app.run_async(pre_run=self._begin, set_exception_handler=False)
        finally:
            self._chat.feed.stop()

    def _begin(self) -> None:
        self._chat.feed.start()
        self._app.create_background_task(self._animate())

    async def _animate(self) -> None:
        while True:
            await asyncio.sleep(bars.FRAME_S)
            if self._chat.doing:
                self._app.invalidate()

    def _post(self, news: object) -> None:
        self._loop.call_soon_threadsafe(self._take, news)

    def _take(self, news: object) -> None:
        if isinstance(news, Lost):
            self._leave(news.error)
        elif isinstance(news, signals.Finished):
            self._completer.forget_files()
        elif isinstance(news, proc.HistoryResult) and not self._history.get_strings():
            for message in news.messages:
                if message.role == "user" and not message.sender:
                    self._history.append_string(message.content)
            self._draft.reset(self._draft.document)
        self._chat.take(news)
        self._app.invalidate()

    def _leave(self, error: Exception | None = None) -> None:
        if self._app.is_running and not self._app.is_done:
            self._app.exit(exception=error) if error else self._app.exit()

    def _note_typing(self, draft: Buffer) -> None:
        self._typed_at = time.monotonic() if draft.text else -math.inf

    @property
    def _is_typing(self) -> bool:
        return time.monotonic() - self._typed_at < _TYPING_PAUSE_S

    def _layout(self, takes_input: bool) -> Layout:
        def bar(control: UIControl) -> Window:
            return Window(control, dont_extend_height=True)

        chat = self._chat
        is_blank = Condition(lambda: not self._draft.text and not chat.doing)
        hint = ConditionalProcessor(AfterInput("Type a message, or /help", "dim"), is_blank)
        entry = Window(
            BufferControl(self._draft, [hint]),
            height=Dimension(min=1, max=_INPUT_LINES if takes_input else 1),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wrap: [("bold fg:ansicyan", "  " if line or wrap else "> ")],
        )
        rule = Window(height=1, char="─", style="dim")

        def activity(width: int) -> Text:
            return bars.activity(chat, width, is_typing=self._is_typing, takes_input=takes_input)

        parts = [
            Window(chat.transcript, always_hide_cursor=True),
            bar(Painted(activity)),
            ConditionalContainer(HSplit([rule, entry]), takes_input),
            rule,
            bar(Painted(lambda width: bars.bottom(chat, width))),
        ]
        menu = Float(CompletionsMenu(_MENU_LINES), xcursor=True, ycursor=True)
        return Layout(FloatContainer(HSplit(parts), [menu]), entry if takes_input else None)

    def _keys(self) -> KeyBindings:
        keys, chat, draft, transcript = KeyBindings(), self._chat, self._draft, self._chat.transcript
        is_asked = Condition(lambda: chat.approval is not None and not self._is_typing)
        for choice in (questions.ONCE, questions.CONVERSATION, questions.ALWAYS, questions.DENY):
            is_offered = is_asked & Condition(partial(lambda each: each in chat.choices, choice))
            for letter in (choice.key, choice.key.upper()):
                keys.add(letter, filter=is_offered)(partial(self._answer, choice))
        keys.add("s-tab", filter=~has_completions & Condition(lambda: bool(chat.session.presets)))(
            lambda event: chat.switch_preset()
        )
        keys.add("tab", filter=self._only_request is None)(self._complete)
        keys.add("enter")(self._enter)
        keys.add("escape", "enter")(lambda event: draft.insert_text("\n"))
        keys.add("escape")(self._escape)
        keys.add("c-c")(self._escape)
        keys.add("c-d", filter=Condition(lambda: not draft.text))(lambda event: self._leave())
        keys.add("c-]", eager=True)(lambda event: self._leave())
        keys.add("pageup")(lambda event: transcript.scroll(-max(1, transcript.height - 2)))
        keys.add("pagedown")(lambda event: transcript.scroll(max(1, transcript.height - 2)))
        only_scrolls = is_asked | Condition(lambda: self._only_request is not None)
        keys.add("up", filter=only_scrolls)(lambda event: transcript.scroll(-1))
        keys.add("down", filter=only_scrolls)(lambda event: transcript.scroll(1))

        @keys.add("c-o")
        def toggle_output(event: KeyPressEvent) -> None:
            transcript.in_full = not transcript.in_full

        return keys

    def _answer(self, choice: questions.Choice, event: KeyPressEvent) -> None:
        self._answered_at = time.monotonic()
        self._chat.answer(choice)

    def _complete(self, event: KeyPressEvent) -> None:
        """Takes the chosen completion, or the best. It waits for them, so that the next key finds it done."""
        draft = self._draft
        chosen = draft.complete_state and draft.complete_state.current_completion
        if best := chosen or next(iter(self._completer.get_completions(draft.document, CompleteEvent())), None):
            draft.apply_completion(best)

    def _enter(self, event: KeyPressEvent) -> None:
        chat, draft = self._chat, self._draft
        if draft.complete_state and draft.complete_state.current_completion and not draft.text.startswith("/"):
            return draft.apply_completion(draft.complete_state.current_completion)
        if draft.document.text_before_cursor.endswith("\\"):
            draft.delete_before_cursor()
            return draft.insert_text("\n")
        text = draft.text
        draft.reset(append_to_history=bool(text.strip()))
        self._typed_at = -math.inf
        self._completer.forget_files()
        if text.strip() in GOODBYES:
            self._leave()
        elif text.strip():
            chat.enter(text)
        elif time.monotonic() - self._answered_at < _TYPING_PAUSE_S and chat.doing:
            pass  # an Enter that follows `y` out of habit must not deny the next question
        elif chat.can_continue and self._only_request is None:
            chat.send("Continue.")
        else:
            chat.answer(questions.DENY)
        return None

    def _escape(self, event: KeyPressEvent) -> None:
        if self._draft.complete_state:
            self._draft.cancel_completion()
        elif self._chat.doing:
            self._chat.cancel()
        elif self._draft.text:
            self._draft.reset(append_to_history=True)
        else:
            self._leave()
