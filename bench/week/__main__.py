"""Replays one week through gsv and its peers, and prints the bills. Exits 1 where the target is missed."""

import argparse
import json
import subprocess
import sys

from bench.peers import PRODUCTS, RESULTS
from bench.peers.__main__ import HERE, NAMESPACES, install
from bench.week.setups import HAS_HOUR_CACHE

RIVALS = (*PRODUCTS, "nanobot_idle")
ALL, JOBS, TARGET = ("gsv", *RIVALS), ("chat", "brief", "task"), 3


def total(records, field, job=None):
    return sum(record[field] for record in records if job in (None, record["job"]))


def report():
    print("| Product | Requests | Input tokens | From cache | Chat | Brief | Task | Week | With 1 h cache | Missing |")
    print("|---" * 10 + "|")
    bills, is_whole = {}, True
    for peer in (peer for peer in ALL if (RESULTS / f"{peer}.week").exists()):
        result = json.loads((RESULTS / f"{peer}.week").read_text())
        records, missing = result["records"], result["missing"]
        tokens = sum(total(records, field) for field in ("read", "written", "plain"))
        week, for_an_hour = total(records, "usd"), total(records, "usd_1h")
        bills[peer] = min(week, for_an_hour) if peer in HAS_HOUR_CACHE else week
        is_whole &= peer != "gsv" or not missing
        cells = [peer, len(records), f"{tokens:,}", f"{total(records, 'read') / tokens:.0%}"]
        cells += [f"${usd:.2f}" for usd in (*(total(records, "usd", job) for job in JOBS), week)]
        cells += [f"${for_an_hour:.2f}" if peer in HAS_HOUR_CACHE else "-", len(missing)]
        print("|", " | ".join(map(str, cells)), "|")
    if absent := [peer for peer in ALL if peer not in bills]:
        print(f"\nNo result for {', '.join(absent)}.")
        return False
    cheapest = min(RIVALS, key=bills.get)
    ratio = bills[cheapest] / bills["gsv"]
    print(f"\nThe cheapest peer, {cheapest}, costs {ratio:.2f}x as much as gsv. The target is {TARGET}x.")
    return is_whole and ratio >= TARGET


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.week", description=__doc__)
    parser.add_argument("peers", nargs="*", metavar="PRODUCT", help=f"of {', '.join(ALL)}; default: all")
    parser.add_argument("--report", action="store_true", help="print the stored results, and run nothing")
    options = parser.parse_args()
    if unknown := set(options.peers) - set(ALL):
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(ALL)}")
    if not options.report:
        peers = options.peers or ALL
        install(peer.partition("_")[0] for peer in peers)
        for peer in peers:
            (RESULTS / f"{peer}.week").unlink(missing_ok=True)  # a failure must not leave an older figure
            subprocess.run([*NAMESPACES, HERE / "isolate.sh", "bench.week.replay", peer], check=False)
    return 0 if report() else 1


if __name__ == "__main__":
    sys.exit(main())
