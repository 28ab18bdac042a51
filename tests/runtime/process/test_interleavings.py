"""Any mix of messages, calls, interruptions and restarts. The model server itself refuses an invalid request."""

import contextlib
import itertools
import re
from collections import Counter

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support.obedient import Obedient
from support.person import Person
from support.waiting import eventually

from gsv.protocol import conversations, proc, signals
from gsv.protocol.errors import Conflict, TimedOut

SLOTS = st.integers(0, 2)
NAMES = st.sampled_from(["default", "default", "side"])
ORDERS = st.sampled_from(["say", "hold", "hold $ echo", "$ echo", "$ proc compact --keep-last 0 --summary"])
_numbers = itertools.count()


class Processes(RuleBasedStateMachine):
    """Rules never wait for a run, so each one lands wherever the loops happen to be."""

    def __init__(self, model, kernel):
        super().__init__()
        self.model, self.kernel, self.agents = model, kernel, Obedient(model)
        self.connect()
        self.live = [self.me.spawn() for _ in range(3)]
        self.accepted = {}  # run id: pid
        self.announced, self.outcomes, self.archives = Counter(), {}, []

    def connect(self):
        self.me = Person.connect(self.kernel.url, self.kernel.home.token.read_text())

    def accept(self, slot, order, name="default"):
        sent = self.me.call(proc.Send(f"{order} n{next(_numbers)}", self.live[slot], name))
        self.accepted[sent.run_id] = sent.pid

    def note_outcome(self, run_id, status, error):
        assert self.outcomes.setdefault(run_id, status) == status
        assert status != "error", error

    def look_up_outcomes(self, pid):
        for run_id in [run_id for run_id, receiver in self.accepted.items() if receiver == pid]:
            with contextlib.suppress(TimedOut):
                run = self.me.call(proc.Wait(pid, run_id, 0)).run
                self.note_outcome(run_id, run.status, run.error)

    @rule(slot=SLOTS, order=ORDERS, name=NAMES)
    def send(self, slot, order, name):
        self.accept(slot, order, name)

    @rule(slot=SLOTS, target_slot=SLOTS, order=st.sampled_from(["say", "hold"]), lands=st.booleans())
    def call(self, slot, target_slot, order, lands):
        was_idle = self.me.call(proc.Get(self.live[slot])).state == "idle"
        self.accept(slot, f"$ proc call {self.live[target_slot]} {order}")
        if lands and was_idle:  # so that later rules meet an open call
            with contextlib.suppress(TimedOut):
                self.me.call(proc.Wait(self.live[slot], list(self.accepted)[-1], 400))

    @rule(slot=SLOTS)
    def abort(self, slot):
        self.me.call(proc.Abort(self.live[slot]))

    @rule(slot=SLOTS, keep_last=st.integers(0, 3))
    def compact(self, slot, keep_last):
        with contextlib.suppress(Conflict):  # the process compacted itself first
            self.me.call(conversations.Compact(self.live[slot], keep_last=keep_last))

    @rule(slot=SLOTS, back=st.integers(0, 3))
    def fork(self, slot, back):
        ids = [message.id for message in self.me.history(self.live[slot]) if message.run_id]
        through = ids[-back] if 0 < back <= len(ids) else None
        forked = self.me.call(conversations.Fork(self.live[slot], through_message_id=through))
        self.accept(slot, "say", forked.conversation_id)

    @rule(slot=SLOTS)
    def reset(self, slot):
        self.archives += self.me.call(proc.Reset(self.live[slot])).archive_ids

    @rule(slot=SLOTS)
    def kill(self, slot):
        self.look_up_outcomes(self.live[slot])
        self.archives += self.me.call(proc.Kill(self.live[slot])).archive_ids
        self.live[slot] = self.me.spawn()

    @rule()
    def let_the_model_answer(self):
        self.agents.release()

    @rule()
    def let_calls_time_out(self):
        self.kernel.clock.skip(seconds=61)

    @rule()
    def restart(self):
        self.me.close()
        self.kernel.url = None  # a new port, since over this many restarts another program may take the old one
        self.kernel.restart()
        self.connect()

    @invariant()
    def requests_are_valid_and_no_outcome_is_announced_twice(self):
        self.me.call(proc.Get())  # what was announced before it has arrived after it
        while signal := self.me.next_signal(0):
            if isinstance(signal, signals.Finished):
                self.announced[signal.run_id] += 1
                assert self.announced[signal.run_id] == 1
                self.note_outcome(signal.run_id, signal.status, signal.error)
        assert not self.model.faults

    def is_quiet(self):
        self.agents.release()
        listed = self.me.call(proc.List()).processes
        return all(process.state == "idle" for process in listed)

    def teardown(self):
        eventually(self.is_quiet)
        last_generation = []
        for pid in self.live:
            self.look_up_outcomes(pid)
            last_generation += self.me.call(proc.Kill(pid)).archive_ids
        self.requests_are_valid_and_no_outcome_is_announced_twice()
        assert self.outcomes.keys() >= self.accepted.keys()

        pages = [self.me.call(conversations.ReadArchive(each, 10_000)) for each in self.archives + last_generation]
        messages = {(page.archive.pid, message.id): message for page in pages for message in page.messages}.values()
        delivered = Counter(message.run_id for message in messages if message.role == "user")
        assert all(delivered[run_id] == 1 for run_id in self.accepted)
        events = Counter(call_ids(m for m in messages if m.role == "system" and m.run_id))
        assert set(events.values()) <= {1}
        for page in pages[len(self.archives) :]:  # a caller's own reset or kill drops its calls
            if page.archive.conversation_id == "default":
                made = call_ids(m for m in page.messages if m.role == "toolResult")
                assert all(events[call_id] == 1 for call_id in made)
        self.me.close()


def call_ids(messages):
    return [call_id for message in messages for call_id in re.findall(r"call-[0-9a-f]{16}", message.content)]


def test_every_message_gets_one_outcome_and_every_call_one_event(me, model, kernel):
    run_state_machine_as_test(
        lambda: Processes(model, kernel),
        settings=settings(max_examples=25, stateful_step_count=30, phases=[Phase.generate]),
    )
