"""The stored results as a Markdown table. A * marks a run that was cut off or failed."""

import json

from bench.markdown import table
from bench.peers import PEERS, RESULTS


def late_steps(r):
    if not r["ms_last_50"]:
        return "-"
    if r["ms_450_500"]:
        return "{median:.1f} / {p99:.1f}".format(**r["ms_450_500"])
    return "{median:.1f} / {p99:.1f}".format(**r["ms_last_50"]) + f" at step {r['steps_done']}"


COLUMNS = [
    ("One-shot s / MB", "oneshot", "{wall_s[median]:.2f} / {peak_rss_mb:.0f}"),
    ("Daemon ready s / idle MB", "daemon", "{ready_s[median]:.2f} / {idle_rss_mb}"),
    ("Daemon API turn s", "daemon", "{api_turn_s[median]:.3f}"),
    ("CLI with daemon s", "daemon", lambda r: f"{r['cli']['wall_s']['median']:.3f}" if "cli" in r else "-"),
    ("MB after use", "daemon", "{rss_after_turns_mb}"),
    ("Step ms, median / p99", "steps", lambda r: "{median:.1f} / {p99:.1f}".format(**r["ms"]) if r["ms"] else "-"),
    ("Shell step ms", "shell", lambda r: f"{r['ms']['median']:.1f}" if r["ms"] else "-"),
    ("Steps 450-500 ms", "long", late_steps),
    ("100x10 steps/s / MB", "concurrent", "{steps_per_s} / {peak_rss_mb}"),
    ('"hi" bytes (tools)', "prompt", "{hi_bytes} ({tools})"),
    ("Install MB / packages", "size", "{mb} / {packages}"),
    ("kill -9: steps kept of 10, resumed", "crash", "{steps_kept}, {resumed}"),
    ("fsync ms", "fsync", "{ms[median]:.2f}"),
]


def cell(peer, scenario, style):
    path = RESULTS / f"{peer}.{scenario}.json"
    if not path.exists():
        return "-"
    result = json.loads(path.read_text())
    text = style(result) if callable(style) else style.format(**result)
    return text + ("*" if result.get("error") or result.get("bad_reads") else "")


def figures():
    peers = [peer for peer in PEERS if any(RESULTS.glob(f"{peer}.*.json"))]
    columns = [column for column in COLUMNS if any(RESULTS.glob(f"*.{column[1]}.json"))]
    rows = [[peer, *(cell(peer, scenario, style) for _, scenario, style in columns)] for peer in peers]
    return table(["Peer", *(title for title, _, _ in columns)], rows)
