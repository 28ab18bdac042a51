"""Who watches what on which node, so that a run's progress crosses only when someone over there wants it."""

import os
from collections import Counter

from gsv.daemon.cluster.payloads import EVERYONE, Routed
from gsv.kernel.events import Addressed, Announce, Events, Missed, NodeLost, Shared, Subject, Watch
from gsv.protocol.signals import ApprovalClosed, Finished, RunSignal, Stream


class Watching(Shared):
    node_id: str
    subject: Subject
    is_on: bool


class Here(Shared):
    """A node, with all that it watches."""

    node_id: str
    hostname: str
    subjects: list[Subject]
    asks_back: bool


class Interest:
    def __init__(self, node_id: str, events: Events) -> None:
        self._node_id, self._events = node_id, events
        self._own: Counter[Subject] = Counter()
        self._others: dict[Subject, set[str]] = {}  # the nodes that watch each; a set is replaced, never changed
        self._lost: set[str] = set()
        events.subscribe_local(Watch, self._on_watch)
        events.subscribe_remote(Watching, lambda event: self._note(event.node_id, event.subject, event.is_on))
        events.subscribe_remote(Here, self._on_here)
        events.subscribe(NodeLost, self._on_lost)
        events.subscribe(Missed, self._start_over)

    def introduce(self, *, asks_back: bool = True) -> None:
        self._events.publish(Here(self._node_id, os.uname().nodename, list(self._own), asks_back))

    def routes(self, event: object) -> list[Routed]:
        """Any thread may ask. Outcomes go to every node, since a waiter does not say that it is there."""
        match event:
            case Announce(signal=Finished() | ApprovalClosed()):
                return [(EVERYONE, event)]
            case Announce(signal=RunSignal(pid=pid)):
                owners_nodes = () if is_delta(event) else self._others.get(event.owner_uid, ())
                return [(node_id, event) for node_id in {*self._others.get(pid, ()), *owners_nodes}]
            case Addressed():
                return [(event.to_node, event)]
        return [(EVERYONE, event)] if isinstance(event, Shared) else []

    def is_stale(self, node_id: str, event: Shared) -> bool:
        """A node that thaws may stream an answer that another has already begun again."""
        return node_id in self._lost and is_delta(event)

    def _on_watch(self, event: Watch) -> None:
        subject, was_on = event.subject, event.subject in self._own
        self._own[subject] += event.change
        if not self._own[subject]:
            del self._own[subject]
        if was_on != (subject in self._own):
            self._events.publish(Watching(self._node_id, subject, not was_on))

    def _note(self, node_id: str, subject: Subject, is_on: bool) -> None:
        nodes = self._others.get(subject, set())
        if nodes := nodes | {node_id} if is_on else nodes - {node_id}:
            self._others[subject] = nodes
        else:
            self._others.pop(subject, None)

    def _replace(self, node_id: str, subjects: set[Subject]) -> None:
        for subject in subjects | self._others.keys():
            self._note(node_id, subject, subject in subjects)

    def _on_here(self, event: Here) -> None:
        self._replace(event.node_id, set(event.subjects))
        if event.asks_back:
            self._lost.discard(event.node_id)
            self.introduce(asks_back=False)

    def _on_lost(self, event: NodeLost) -> None:
        self._lost.add(event.node_id)
        self._replace(event.node_id, set())

    def _start_over(self, event: Missed) -> None:
        self._lost.clear()
        self.introduce()


def is_delta(event: object) -> bool:
    return isinstance(event, Announce) and isinstance(event.signal, Stream)
