"""Measures this checkout's daemon against its targets, and prints Markdown tables. Exits 1 where one is missed."""

import argparse
import resource
import sys
import time
import traceback
from contextlib import nullcontext

from bench import model
from bench.markdown import table
from bench.scale import browser, capacity, chat_pages, console, features, holds, latency, limits, outside
from bench.scale.figures import Figure
from bench.scale.rig import fresh_rig, leave_real_installation, scratch_database

PARTS = {
    "latency": latency.measure,
    "browser": browser.measure,
    "storage": capacity.storage,
    "crowd": capacity.crowd,
    "large": capacity.large_store,
    "pages": console.pages,
    "first-load": console.first_load,
    "chats": chat_pages.measure,
    "holds": holds.measure,
    "features": features.measure,
    "limits": limits.measure,
    "outside": outside.measure,
    "embedded": outside.embedded_voice,
}
_OPEN_FILES = 4096  # the model takes 1,000 connections at once


def _prepare_process():
    leave_real_installation()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _OPEN_FILES), hard))


def _run(name, rows, postgres):
    """False if the part failed. The rows that it gave until then stay."""
    began = time.monotonic()
    try:
        with (
            model.serving() as model_url,
            scratch_database(postgres) if postgres else nullcontext(),
            fresh_rig(model_url) as rig,
        ):
            for row in PARTS[name](rig):
                rows.append(row)  # one at a time, to keep them after a failure
    except Exception:  # noqa: BLE001 - shown, and the other parts still run
        traceback.print_exc()
        print(f"{name}: FAILED", file=sys.stderr)
        return False
    print(f"{name}: done in {time.monotonic() - began:.0f} s", file=sys.stderr)
    return True


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.scale", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--postgres", metavar="URL", help="run on this server, in a database made for each part")
    args = parser.parse_args()
    names = args.parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    _prepare_process()
    rows = []
    completed = [_run(name, rows, args.postgres) for name in names]
    tables = {
        ("Measure", "Figure", "Target", "Met"): [row.cells() for row in rows if isinstance(row, Figure)],
        holds.Hold.TITLES: [row.cells() for row in rows if isinstance(row, holds.Hold)],
        tuple(features.TITLES): [row for row in rows if isinstance(row, list)],
    }
    for titles, found in tables.items():
        if found:
            print(table(titles, found), end="\n\n")
    return 0 if all(completed) and not any(row[-1] == "no" for found in tables.values() for row in found) else 1


if __name__ == "__main__":
    sys.exit(main())
