"""Figures from the scripted model's log of requests."""

import math
import statistics


def spread(values, digits=4):
    values = sorted(values)
    if not values:
        return None
    picks = {
        "median": statistics.median(values),
        "p99": values[math.ceil(0.99 * len(values)) - 1],
        "min": values[0],
        "max": values[-1],
    }
    return {key: round(value, digits) for key, value in picks.items()} | {"n": len(values)}


def by_step(records):
    """{(conversation, step): its first request}; later ones are retries or background reviews."""
    return {(r["id"], r["step"]): r for r in reversed(records) if r.get("id")}


def overheads_ms(records, first=1, last=math.inf):
    steps = by_step(records)
    return [
        (r["t0"] - steps[c, n - 1]["t1"]) * 1000
        for (c, n), r in steps.items()
        if first <= n <= last and (c, n - 1) in steps
    ]


def checks(records):
    steps = by_step(records).values()
    return {
        "steps_done": sum(r["step"] > 0 for r in steps),
        "bad_reads": sum(not r["read_ok"] for r in steps),
        "prefix_breaks": sum(r.get("prefix_stable") is False for r in steps),
        "side_requests": len(records) - len(steps),
        "largest_request_bytes": max((r["bytes"] for r in steps), default=0),
        "streams": any(r["stream"] for r in steps),
    }
