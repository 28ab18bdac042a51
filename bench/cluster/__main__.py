"""Measures a local cluster. Exits 1 if a promise is broken, or work takes over 15 s to resume."""

import argparse
import sys

from bench.cluster import failover, speed

PARTS = {"speed": speed.run, "failover": failover.run}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.cluster", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: both")
    chosen = parser.parse_args().part
    faults = [fault for name, run in PARTS.items() if chosen in (None, name) for fault in run()]
    print(*faults, sep="\n", file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
