"""Today's code opens a database of each kept format. `scripts/keep-format` adds one."""

import json
import lzma

import pytest
from data import household
from data.keep_format import FORMATS
from support.kernels import ThreadKernel

KEPT = sorted(file.name.partition(".")[0] for file in FORMATS.glob("*.db.xz"))


def as_far_as_known(now, then):
    """Later releases may add fields to an answer, and nothing else."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as_known(now[name], then[name]) for name in now if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as_known, now, then))
    return now


@pytest.mark.parametrize("number", KEPT)
def test_a_kept_database_shows_all_that_it_did_and_goes_on_working(number, tmp_path, model):
    kept = json.loads(lzma.decompress((FORMATS / f"{number}.json.xz").read_bytes()))
    kernel = ThreadKernel(tmp_path)
    kernel.home.database.write_bytes(lzma.decompress((FORMATS / f"{number}.db.xz").read_bytes()))
    kernel.home.token.write_text(kept["token"])
    kernel.clock.freeze(household.NOW)
    kernel.start()
    try:
        assert as_far_as_known(household.observe(kernel, kept["token"]), kept["seen"]) == kept["seen"]
        household.assert_goes_on(kernel, kept["token"], model)
    finally:
        kernel.stop()
