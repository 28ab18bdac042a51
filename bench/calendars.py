"""Times `gsv calendar list` and `free` for a week, on a small and a large calendar in a Radicale on loopback."""

import signal
import statistics
import sys
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from bench import model
from bench.mail import milliseconds
from bench.markdown import table
from bench.scale.rig import fresh_rig, leave_real_installation

SIZES, ROUNDS = (50, 5000), 5


def events(count):
    """Four a day, back from the end of March 2037. One in a hundred repeats weekly."""
    for number in range(count):
        start = datetime(2037, 3, 31, 15) - timedelta(days=number // 4, hours=2 * (number % 4))
        rule = " RRULE:FREQ=WEEKLY" * (number % 100 == 0)
        yield f"UID:{number} SUMMARY:Meeting{number} DTSTART:{start:%Y%m%dT%H%M%S}Z DURATION:PT1H{rule}"


def measures(rig, name):
    week = ("--from", "2037-03-23", "--to", "2037-03-29", "--calendar", name)
    rig.gsv("calendar", "list", *week)  # Radicale builds its cache
    works = (partial(rig.gsv, "calendar", verb, *week) for verb in ("list", "free"))
    return [f"{statistics.median(milliseconds(work) for _ in range(ROUNDS)):.0f} ms" for work in works]


def main():
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.calendars import Agenda, Radicale, ics

    leave_real_installation()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    rows = []
    with ExitStack() as stack:
        stack.callback((radicale := Radicale()).stop)
        rig = stack.enter_context(fresh_rig(stack.enter_context(model.serving())))
        for size in SIZES:
            agenda = Agenda(radicale)
            for number, event in enumerate(events(size)):
                (agenda.folder / f"{number}.ics").write_text(ics(event))
            agenda.add_to(rig, f"of{size}")
            rows.append((f"{size:,}", *measures(rig, f"of{size}")))
    print(table(["Events", "`gsv calendar list`", "`gsv calendar free`"], rows))


if __name__ == "__main__":
    main()
