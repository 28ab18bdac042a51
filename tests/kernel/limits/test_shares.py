import asyncio
import json
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsv.kernel.limits.capacity import Capacity
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.limits.fair_threads import FairThreads
from gsv.kernel.store import lanes
from gsv.protocol import json_limits
from gsv.protocol.errors import Invalid, TooLarge


def test_each_gets_half_of_what_the_others_leave():
    capacity = Capacity(32, most_each=8)
    assert [sum(capacity.take(holder) for _ in range(99)) for holder in range(8)] == [8, 8, 8, 4, 2, 1, 1, 0]
    capacity.give_back(0, 8)
    assert (capacity.take(7, 5), capacity.take(7, 4)) == (False, True)


@given(st.lists(st.tuples(st.sampled_from(["ask", "ask", "end", "cancel"]), st.integers(0, 30)), max_size=60))
def test_turns_keep_each_ones_order_and_lose_no_place(steps):
    async def play():
        turns, loop, asked, begun, dropped = FairQueue(4), asyncio.get_running_loop(), [], {}, set()

        def start(ticket):
            begun[ticket] = loop.create_future()
            return begun[ticket]

        def running():
            return [ticket for ticket, work in begun.items() if not work.done()]

        for step, number in [*steps, *[("end", 0)] * len(steps)]:
            if step == "ask":
                ticket = (number % 3, len(asked))
                asked.append((ticket, turns.run(ticket[0], lambda ticket=ticket: start(ticket))))
            elif step == "end" and running():
                begun[ticket := running()[number % len(running())]].set_result(ticket)
            elif step == "cancel" and asked:
                ticket, outcome = asked[number % len(asked)]
                outcome.cancel()
                dropped |= {ticket} - set(begun)
            await asyncio.sleep(0)
            assert len(running()) <= 4
            assert max(Counter(holder for holder, _ in running()).values(), default=0) <= 2
        assert all(outcome.cancelled() or outcome.result() == ticket for ticket, outcome in asked)
        assert sorted(begun, key=lambda ticket: ticket[0]) == sorted({ticket for ticket, _ in asked} - dropped)

    asyncio.run(play())


async def test_a_freed_place_goes_round_and_a_wait_that_is_cancelled_keeps_none():
    turns, order = FairQueue(1), []

    async def work(name):
        async with turns.taken(name[0]):
            order.append(name)
            await asyncio.sleep(0)

    tasks = {name: asyncio.create_task(work(name)) for name in ("a1", "a2", "a3", "a4", "b1", "b2", "c1")}
    await asyncio.sleep(0)
    tasks["c1"].cancel()
    await asyncio.wait(tasks.values())
    assert order == ["a1", "a2", "b1", "a3", "b2", "a4"]


@given(st.integers(90, 110), st.text('[]{}",\\a', max_size=300), st.booleans())
def test_depth_is_counted_exactly_whatever_the_strings_hold(depth, text, in_objects):
    value = text
    for _ in range(depth):
        value = {text: value} if in_objects else [text, value]
    if depth <= json_limits.MAX_DEPTH:
        json_limits.require_modest(json.dumps(value).encode())
    else:
        with pytest.raises(Invalid, match="100 levels"):
            json_limits.require_modest(json.dumps(value).encode())


def test_json_inside_a_string_is_only_text():
    for values in ([[]] * 300_000, ["a"] * 500_000, [0] * 300_000):
        json_limits.require_modest(json.dumps({"content": json.dumps(values)}).encode())
        with pytest.raises(TooLarge):
            json_limits.require_modest(json.dumps(values).encode())


async def test_one_person_cannot_fill_the_loops_threads():
    asyncio.get_running_loop().set_default_executor(FairThreads())
    released = threading.Event()
    with lanes.within(1):
        flood = asyncio.gather(*(asyncio.to_thread(released.wait, 60) for _ in range(100)))
    with lanes.within(2):
        await asyncio.create_task(asyncio.to_thread(released.set))
    assert all(await flood)
