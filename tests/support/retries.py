"""PostgreSQL runs a unit of work again after a conflict. Here every one is, so that an unsafe unit fails a test."""

from contextlib import suppress
from functools import partial, partialmethod

from gsv.kernel.kernel import Kernel

first_attempt_sees = []  # SQL that makes the rows differ for the attempt that is rolled back


class _RolledBack(Exception):
    pass


def _twice(unit, tx):
    with suppress(Exception), tx.savepoint():
        for sql in first_attempt_sees:
            tx.run(sql)
        unit(tx)
        raise _RolledBack
    return unit(tx)


def run_every_unit_twice():
    """In every kernel of this OS process."""
    Kernel.__init__ = partialmethod(_make_kernel, Kernel.__init__)


def _make_kernel(kernel, make, *args, **options):
    make(kernel, *args, **options)
    write = kernel.db.write
    kernel.db.write = lambda unit, **options: write(partial(_twice, unit), **options)
