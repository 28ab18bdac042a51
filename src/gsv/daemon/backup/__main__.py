"""Reads one job as JSON from standard input, and answers with a response frame."""

import os
import signal
import sys
from pathlib import Path

import msgspec

from gsv.base.home import Home
from gsv.daemon.backup import saving
from gsv.protocol.backup import Check, Job, Move, Revoke, Save
from gsv.protocol.calls import Result
from gsv.protocol.errors import SyscallError, Unavailable
from gsv.protocol.frames import Failure, Response


def _carry_out(job: Job) -> Result:
    Home().adopt_variables()
    url = os.environ.get("GSV_DATABASE_URL", "").strip() or None
    if isinstance(job, Save):
        return saving.save(Home(), Path(job.path), job.replace, url, job.lock)
    if isinstance(job, Check):
        return saving.check(Path(job.path), job.key)
    from gsv.daemon.backup import credentials, moving, restoring  # late: they load much of the kernel

    if isinstance(job, Move):
        return moving.move(Home(), job.url)
    if isinstance(job, Revoke):
        credentials.end_all(Home(), url)
        return Result()
    return restoring.restore(Home(), Path(job.path), url, job.key)


def main() -> None:
    os.umask(0o077)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # so that partial files are removed
    job = msgspec.json.decode(sys.stdin.buffer.read(), type=Job)
    try:
        response = Response(None, True, msgspec.Raw(msgspec.json.encode(_carry_out(job))))
    except SyscallError as error:
        response = Response(None, False, error=Failure.of(error))
    except OSError as error:
        response = Response(None, False, error=Failure.of(Unavailable(str(error))))
    sys.stdout.buffer.write(msgspec.json.encode(response))


if __name__ == "__main__":
    main()
