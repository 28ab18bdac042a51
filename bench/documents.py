"""Measures Read of documents against its targets, and prints a Markdown table. Exits 1 where one is missed.

The two sides of each row take turns, so that a noisy machine slows both alike. It needs the extra `data`.
"""

import argparse
import signal
import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import count

import psutil

from bench import model
from bench.markdown import line, table
from bench.scale.figures import number, once_ms
from bench.scale.rig import fresh_rig, leave_real_installation
from gsv.base import frames
from gsv.base.documents import converter
from gsv.base.documents.kinds import kind_of
from gsv.protocol import fs
from tests.support import documents

ROUNDS = 3
NOISE = 1.2  # "as fast" and "linear" allow for this much
# It converts each path that it is given, with its libraries already loaded.
PEER = """
import sys, markitdown
converter = markitdown.MarkItDown()
for path in sys.stdin:
    print(len(converter.convert(path.strip()).markdown), flush=True)
"""
# It prints the most memory that a worker took for one file.
PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "gsv.base.documents.worker"], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""
_serials = count()


def report(scale):
    clause = "Clause {}.{}: the supplier delivers the goods by 2026-03-01 for 1,234.50."
    return documents.pdf(*("\n".join(clause.format(page, at) for at in range(45)) for page in range(50 * scale)))


def orders(scale):
    return documents.saved(documents.workbook(5000 * scale))


def read_ms(rig, name):
    return once_ms(lambda: rig.call(fs.Read(name)))


def first_read_ms(rig, name, data):
    """Both formats allow bytes at the end, which keep the file out of the cache."""
    rig.call(fs.Put([fs.Upload(name, data=data + b"\n%%%d" % next(_serials))]))
    return read_ms(rig, name)


def cold_read_ms(rig, name, data):
    for child in rig.kernel.children():
        if "gsv.base.documents.worker" in child.cmdline():
            child.kill()
            while child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
    return first_read_ms(rig, name, data)


def peak_mb(name, data):
    with subprocess.Popen([sys.executable, "-c", PEAK], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        frames.send(child.stdin, kind_of(name, data), data)
        return float(child.communicate()[0])


def compared(title, ours, theirs, at_most, rounds=ROUNDS):
    ours, theirs = map(statistics.median, zip(*((ours(), theirs()) for _ in range(rounds)), strict=True))
    met = "yes" if ours / theirs <= at_most else "no"
    return [title, number(ours), number(theirs), f"{ours / theirs:.2f}", f"{at_most:g}", met]


def beside_markitdown(rig, python, title, name, data):
    (path := rig.directory / name).write_bytes(data)
    with subprocess.Popen([python, "-c", PEER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def convert():
            print(path, file=peer.stdin, flush=True)
            assert int(peer.stdout.readline())

        convert()
        ours = partial(first_read_ms, rig, name, data)
        yield compared(f"{title}: first Read / markitdown, ms", ours, partial(once_ms, convert), 0.1)
    command = partial(subprocess.run, [python, "-m", "markitdown", path], capture_output=True, check=True)
    ours = partial(cold_read_ms, rig, name, data)
    yield compared(f"{title}: the same, both started anew, ms", ours, partial(once_ms, command), 0.1)


def measures(rig, python):
    read = partial(first_read_ms, rig)
    rig.put({"plain.txt": "warm"})
    read_ms(rig, "plain.txt")
    before = rig.memory_mb()
    read("invoice.pdf", documents.invoice())
    print(f"Reading an invoice added {rig.memory_mb() - before:.1f} MB to the kernel.\n")
    for title, name, make in (("50-page PDF", "a.pdf", report), ("5,000-row workbook", "a.xlsx", orders)):
        small, large = make(1), make(10)
        if python:
            yield from beside_markitdown(rig, python, title, name, small)
        for unit, measure, rounds in (("ms", read, ROUNDS), ("MB", peak_mb, 1)):
            sides = partial(measure, name, large), partial(measure, name, small)
            yield compared(f"{title}: ten times the size / once, {unit}", *sides, 10 * NOISE, rounds)
        rig.put({"plain.txt": converter.markdown(name, small, kind_of(name, small)).decode()})
        sides = partial(read_ms, rig, name), partial(read_ms, rig, "plain.txt")
        yield compared(f"{title}: second Read / its text as a file, ms", *sides, NOISE, 101)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markitdown", metavar="PYTHON", help="an interpreter that has markitdown[pdf,xlsx]")
    options = parser.parse_args()
    leave_real_installation()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the kernel is stopped too
    rows = []
    with model.serving() as model_url, fresh_rig(model_url) as rig:
        for row in measures(rig, options.markitdown):
            rows.append(row)
            print(line(row), file=sys.stderr)
    print(table(["Measure", "Read", "Against", "Ratio", "At most", "Met"], rows))
    return 1 if any(row[-1] == "no" for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
