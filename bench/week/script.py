"""The week: who says what and when, what the model then reads and answers, and what it must be shown to do so."""

import random
from dataclasses import dataclass, field

from bench.model import WORDS

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEP_SECONDS = 10
FACT = "FACT-the-key-is-under-the-blue-pot"
SITTINGS, MINUTES_INTO_SITTING = (8.5, 13, 20), (0, 2, 5, 25)
TASK_STEPS, WATCHER_RUNS = 60, 7 * 48


@dataclass
class Turn:
    job: str
    session: str
    at: float  # seconds into the week
    name: str
    reads: list[str]
    answer_chars: int
    needs: list[str] = field(default_factory=list)  # from earlier turns
    states: str = ""

    @property
    def message(self):
        return f"{self.states} {prose(f'ask-{self.name}', 200)}".strip()

    @property
    def answer(self):
        return prose(f"answer-{self.name}", self.answer_chars)

    def note(self, step):
        """What the model says of the file that it has just read. A task's last answer needs all of these."""
        return f"FACT-{self.name}-{step}-is-checked"


def marks(name):
    return [f"BEGIN-{name}-", f"END-{name}-"]


def prose(name, chars):
    rng, (begin, end) = random.Random(name), marks(name)
    lines = (" ".join(rng.choices(WORDS.split(), k=14)) for _ in range(chars // 40))
    return "\n".join([begin, "\n".join(lines)[: chars - len(begin + end)].strip(), end])


def file_text(name):
    return prose(name, {"chat": 6000, "brief": 3000, "task": 4000}[name.partition("-")[0]])


def sitting(day, number):
    """Four messages in the one chat that lasts all week. The second has a document read, and two more follow it up."""
    needs = [FACT]
    for index, minutes in enumerate(MINUTES_INTO_SITTING):
        name, at = f"chat-{day}-{number}-{index}", day * DAY + SITTINGS[number] * HOUR + minutes * MINUTE
        reads = [name] if index == 1 else []
        yield Turn("chat", "chat", at, name, reads, 600, list(needs), FACT if name == "chat-0-0-0" else "")
        needs += [mark for each in (f"ask-{name}", f"answer-{name}", *reads) for mark in marks(each)]


def turns():
    week = [Turn("task", "task", 2 * DAY + 15 * HOUR, "task", [f"task-{step}" for step in range(TASK_STEPS)], 1500)]
    for day in range(7):
        name = f"brief-{day}"
        week.append(Turn("brief", name, day * DAY + 7 * HOUR, name, [f"{name}-agenda", f"{name}-news"], 1200))
        for number in range(len(SITTINGS)):
            week += sitting(day, number)
    return sorted(week, key=lambda turn: turn.at)
