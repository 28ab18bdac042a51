"""One session of an editor: the feed's news go out as updates, and its prompts and answers come in."""

import asyncio
from argparse import Namespace
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import acp
from acp import schema

from gsv.base.commands.give import how_to_save
from gsv.base.commands.text import fenced
from gsv.cli.agent.editor import diffs, prompts, updates
from gsv.cli.agent.session import AppSession
from gsv.cli.chat import commands, questions
from gsv.cli.chat.feed import Feed, Lost, Questions, Recovered
from gsv.cli.chat.session import Status
from gsv.cli.chat.tool_calls import ToolCall
from gsv.cli.chat.wording import event_line
from gsv.cli.host import Host
from gsv.protocol import oversight, proc, signals
from gsv.protocol.errors import Conflict, NotFound, SyscallError
from gsv.protocol.oversight import Approval

T = TypeVar("T")

_COMMANDS = {name: commands.COMMANDS[name] for name in ("model", "compact", "cost", "diff", "undo")}


class Conversation:
    def __init__(self, editor: acp.Client, session: AppSession, cleanup: ExitStack, *, replays: bool) -> None:
        self.pid, self.notes = session.pid, list(session.notes)  # the notes open the first answer
        self._editor, self._session, self._cleanup, self._replays = editor, session, cleanup, replays
        loop = asyncio.get_running_loop()
        self._news: asyncio.Queue[object] = asyncio.Queue()
        self._feed = Feed(session, lambda news: loop.call_soon_threadsafe(self._news.put_nowait, news))
        self._status = Status()
        self._is_ready, self._is_introduced = loop.create_future(), False
        self._outcomes: dict[str, asyncio.Future[signals.Finished]] = {}  # by run
        self._calls: dict[str, ToolCall] = {}  # that have no result yet
        self._approved: dict[str, list[diffs.Hunk]] = {}  # the real changes, by call
        self._asking: dict[str, asyncio.Task[None]] = {}  # by request
        self._streamed = ""
        self._tasks: set[asyncio.Task[None]] = set()
        self._pump = self._spawn(self._pass_on())

    @classmethod
    async def open(cls, editor: acp.Client, args: Namespace, folder: Path, slot: int | None, *, replays: bool) -> Self:
        """Returns once the history is replayed, if it is to be."""

        def connect() -> tuple[AppSession, ExitStack]:
            with ExitStack() as cleanup:
                host = cleanup.enter_context(Host(args))
                session = cleanup.enter_context(AppSession(host, folder, unconfined=args.unconfined, slot=slot))
                return session, cleanup.pop_all()

        opened = cls(editor, *await asyncio.to_thread(connect), replays=replays)
        opened._feed.start()
        try:
            await opened._while_connected(opened._is_ready)
        except BaseException:
            await opened.close()
            raise
        return opened

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.to_thread(self._feed.stop)
        await asyncio.to_thread(self._cleanup.close)

    @property
    def modes(self) -> schema.SessionModeState:
        return schema.SessionModeState(current_mode_id=self._status.preset, available_modes=updates.MODES)

    def introduce(self) -> None:
        if not self._is_introduced:
            self._is_introduced = True
            self._spawn(self._update(updates.offered(_COMMANDS)))

    async def set_preset(self, name: str) -> None:
        await self._do(partial(self._session.set_preset, name))

    async def cancel(self) -> None:
        await self._do(self._session.abort)

    async def prompt(self, blocks: list[prompts.Block]) -> schema.PromptResponse:
        text, attached = prompts.read(blocks)
        if found := commands.find(text, _COMMANDS):
            shown = await self._do(partial(found[0].run, self._session, found[1]))
            await self._say(fenced(shown.text) if shown.kind in ("diff", "output") else shown.text)
            return schema.PromptResponse(stop_reason="end_turn")
        while self.notes:
            self._news.put_nowait(self.notes.pop(0))
        self._session.attached = attached
        run_id = await self._while_connected(asyncio.wrap_future(self._feed.send(text)))
        try:
            finished = await self._while_connected(self._outcome_of(run_id))
        except asyncio.CancelledError:  # the editor withdrew the request, or closed the session
            self._feed.submit(self._session.abort)
            raise
        finally:
            del self._outcomes[run_id]
        if finished.status == "error":
            raise SyscallError(self._session.failure_of(finished))
        return updates.response(finished, self._status)

    def _outcome_of(self, run_id: str) -> asyncio.Future[signals.Finished]:
        return self._outcomes.setdefault(run_id, asyncio.get_running_loop().create_future())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _do(self, work: Callable[[], T]) -> T:
        return await self._while_connected(asyncio.wrap_future(self._feed.submit(work)))

    async def _while_connected(self, awaited: asyncio.Future[T]) -> T:
        """Raises what ended the feed, if that comes first."""
        either: list[asyncio.Future[Any]] = [awaited, self._pump]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not awaited.done():
            self._pump.result()
        return awaited.result()

    async def _update(self, update: Any) -> None:
        await self._editor.session_update(self.pid, update)

    async def _say(self, text: str) -> None:
        await self._update(updates.said(text))

    async def _note(self, text: str) -> None:
        await self._say(f"\n\n{text}\n\n")

    async def _pass_on(self) -> None:
        while True:
            match news := await self._news.get():
                case Lost():
                    raise news.error
                case str():
                    await self._note(news)
                case signals.RunSignal():
                    await self._take_signal(news)
                case Recovered():
                    await self._take_signal(signals.Output(self.pid, "", "", news.finished.text, ""))
                    await self._take_signal(news.finished)
                case proc.HistoryResult() if self._replays:
                    self._replays = False
                    for message in news.messages:
                        await self._replay(message)
                case proc.HistoryMessage():
                    await self._replay(news)
                case Status():
                    self._status = news
                    if not self._is_ready.done():
                        self._is_ready.set_result(None)
                case Questions():
                    self._ask_all(news.approvals)

    async def _replay(self, message: proc.HistoryMessage) -> None:
        if message.role == "toolResult":
            call = await self._begin(message.run_id, message.call_id or "", message.tool_name or "", {})
            await self._end(call, message.content, failed=message.is_error, hunks=updates.asked_for(call))
        elif line := event_line(message):
            await self._note(line)
        elif message.role == "user":
            await self._update(updates.typed(message.content))
        elif message.content.strip():
            await self._say(message.content)
        for each in message.tool_calls or ():
            await self._begin(message.run_id, each.call_id, each.name, each.args)

    async def _take_signal(self, signal: signals.RunSignal) -> None:
        match signal:
            case signals.Stream(event=signals.Delta(type="text_delta", delta=delta)):
                self._streamed += delta
                await self._say(delta)
            case signals.Stream():
                await self._update(updates.thought(signal.event.delta))
            case signals.Output():
                streamed, whole, self._streamed = self._streamed.strip(), signal.text.strip(), ""
                if streamed != whole:  # it was not streamed, or pieces were missed
                    await self._say(whole.removeprefix(streamed) if whole.startswith(streamed) else f"\n\n{whole}")
            case signals.Retrying():
                self._streamed = ""
                await self._note(f"Trying again: {signal.reason}")
            case signals.Notice():
                await self._note(signal.text)
            case signals.ToolStarted():
                await self._begin(signal.run_id, signal.call_id, signal.name, signal.args)
            case signals.ToolFinished():
                call = await self._begin(signal.run_id, signal.call_id, signal.name, {})
                hunks = await self._changes_of(call, signal.run_id) if signal.ok else []
                await self._end(call, signal.output, failed=not signal.ok, hunks=hunks)
            case signals.Finished():
                self._streamed = ""
                for call in list(self._calls.values()):
                    await self._end(call, "The request ended before this call did.", failed=True, hunks=[])
                for file in signal.files:
                    await self._note(how_to_save(file))
                if not (outcome := self._outcome_of(signal.run_id)).done():
                    outcome.set_result(signal)

    async def _begin(self, run_id: str | None, call_id: str, name: str, args: dict[str, Any]) -> ToolCall:
        """A call begins again after its approval. Its id has the run's, since some models number calls anew."""
        if (unique := f"{run_id}/{call_id}") not in self._calls:
            self._calls[unique] = ToolCall(self._session.here, unique, name, args)
            await self._update(updates.began(self._calls[unique]))
        return self._calls[unique]

    async def _end(self, call: ToolCall, result: str, *, failed: bool, hunks: list[diffs.Hunk]) -> None:
        self._calls.pop(call.call_id, None)
        self._approved.pop(call.call_id, None)
        call.finish(result, failed=failed)
        await self._update(updates.ended(call, hunks))

    async def _changes_of(self, call: ToolCall, run_id: str) -> list[diffs.Hunk]:
        """A Write's arguments do not say what it replaced, so the kernel is asked."""
        if approved := self._approved.get(call.call_id):
            return approved
        if call.name != "Write" or not (path := updates.local_path(call)):
            return updates.asked_for(call)
        with suppress(SyscallError):  # the result alone is shown then
            whole = await self._do(partial(self._session.client.call, oversight.Diff(self.pid, run_id)))
            return [hunk for hunk in diffs.split(whole.diff, call.here.device_id)[0] if hunk.path == path]
        return []

    def _ask_all(self, waiting: list[Approval]) -> None:
        """A question that was settled elsewhere is withdrawn."""
        by_id = {approval.request_id: approval for approval in waiting}
        for request_id in self._asking.keys() - by_id.keys():
            self._asking.pop(request_id).cancel()
        for request_id in [each for each in by_id if each not in self._asking]:
            self._asking[request_id] = self._spawn(self._ask(by_id[request_id]))

    async def _ask(self, approval: Approval) -> None:
        here, is_own = self._session.here, approval.pid == self.pid
        if is_own:
            call = await self._begin(approval.run_id, approval.call_id, approval.tool_name, approval.args)
        else:
            call = ToolCall.asked_by(approval, here, self.pid)
            call.call_id = approval.request_id
            await self._update(updates.began(call))
        hunks, words = diffs.split(approval.preview, here.device_id)
        words = words if call.replacements() else approval.preview  # no part of a command may pass for a diff
        self._approved[call.call_id] = hunks
        choice: questions.Choice | None = questions.DENY  # also if the editor cannot ask
        with suppress(acp.RequestError):
            asked = updates.question(call, approval, hunks, words), updates.options(call, approval)
            outcome = (await self._editor.request_permission(self.pid, *asked)).outcome
            chosen = outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None
            choice = next((each for each in questions.choices(approval, here) if each.key == chosen), None)
        if choice is None and is_own:  # the turn was cancelled
            return await self.cancel()
        choice = choice or questions.DENY
        if not is_own:  # its result goes to another transcript
            await self._end(call, choice.told, failed=choice.decision == "deny", hunks=hunks)
        with suppress(Conflict, NotFound):  # it was answered elsewhere meanwhile
            await self._do(partial(self._session.client.call, choice.to(approval)))
        return None
