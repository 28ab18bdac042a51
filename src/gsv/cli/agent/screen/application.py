import asyncio
import math
import time
from collections.abc import Sequence

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, ConditionalContainer, Dimension, HSplit, Layout, UIControl, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from rich.text import Text

from gsv.cli.agent.opening import Opened
from gsv.cli.agent.screen import bars
from gsv.cli.agent.screen.chat import Chat
from gsv.cli.agent.screen.kernel_thread import KernelThread, Lost
from gsv.cli.agent.screen.painting import Painted
from gsv.client import Client
from gsv.protocol import proc, signals
from gsv.protocol.errors import NotFound

_TYPING_PAUSE_S = 1.5  # until then, a `y` belongs to the message being written, not to a question that just came
_ESCAPE_WAIT_S = 0.05
_INPUT_LINES = 8
_GOODBYES = ("/exit", "/quit", "exit", "quit")


class Screen:
    def __init__(
        self, client: Client, here: Opened, only_request: str | None = None, files: Sequence[proc.Attachment] = ()
    ) -> None:
        self._here, self._only_request = here, only_request
        self._link = KernelThread(client, here.pid, self._post)
        self._chat = Chat(here, self._link.submit)
        self._chat.attached += files
        self._history = InMemoryHistory()
        takes_input = only_request is None
        self._draft = Buffer(history=self._history, read_only=not takes_input, on_text_changed=self._note_typing)
        self._typed_at = -math.inf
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
        asyncio.run(self._run())
        return self._chat.finished

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        if self._only_request:
            self._chat.send(self._only_request)
        try:
            await self._app.run_async(pre_run=self._begin, set_exception_handler=False)
        finally:
            self._link.stop()

    def _begin(self) -> None:
        self._link.start()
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
            self._here.is_reachable = False
            self._leave(news.error)
        elif isinstance(news, signals.Exited):
            self._leave(NotFound("This conversation's process was killed. See `gsv proc archives`."))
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
        return Layout(HSplit(parts), entry if takes_input else None)

    def _keys(self) -> KeyBindings:
        keys, chat, draft, transcript = KeyBindings(), self._chat, self._draft, self._chat.transcript
        is_asked = Condition(lambda: chat.approval is not None and not self._is_typing)
        may_remember = is_asked & Condition(lambda: bool(chat.approval and chat.approval.remembers))
        for letter in "yY":
            keys.add(letter, filter=is_asked)(lambda event: chat.answer("approve"))
        for letter in "cC":
            keys.add(letter, filter=may_remember)(lambda event: chat.answer("approve", remember=True))
        for letter in "nN":
            keys.add(letter, filter=is_asked)(lambda event: chat.answer("deny"))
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

    def _enter(self, event: KeyPressEvent) -> None:
        chat, draft = self._chat, self._draft
        if draft.document.text_before_cursor.endswith("\\"):
            draft.delete_before_cursor()
            return draft.insert_text("\n")
        text = draft.text
        draft.reset(append_to_history=bool(text.strip()))
        self._typed_at = -math.inf
        if text.strip() in _GOODBYES:
            return self._leave()
        if text.strip():
            chat.enter(text)
        elif chat.can_continue and self._only_request is None:
            chat.send("Continue.")
        if not text.startswith("/"):  # a message that answers a question says what to do instead
            chat.answer("deny")
        return None

    def _escape(self, event: KeyPressEvent) -> None:
        if self._chat.doing:
            self._chat.cancel()
        elif self._draft.text:
            self._draft.reset(append_to_history=True)
        else:
            self._leave()
