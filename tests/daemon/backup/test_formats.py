"""Today's code opens a database of each kept format. `scripts/keep-format` adds one."""

import pytest
from daemon.backup import household
from daemon.backup.keep_format import FORMATS, unpack
from support.kernels import ThreadKernel


@pytest.mark.parametrize("number", sorted(file.name.partition(".")[0] for file in FORMATS.glob("*.db.xz")))
def test_a_kept_database_shows_all_that_it_did_and_goes_on_working(number, tmp_path, model):
    kernel = ThreadKernel(tmp_path)
    household.assert_lives_on(kernel, unpack(number, kernel.home), model)
