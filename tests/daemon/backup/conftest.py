import pytest
from daemon.backup.keep_format import unpack

from gsv.base.home import Home
from gsv.daemon.backup import saving


@pytest.fixture
def old(tmp_path):
    """A stopped installation of the oldest kept format."""
    home = Home(tmp_path / "old")
    unpack("012", home)
    return home


@pytest.fixture
def backup(old, tmp_path):
    saving.save(old, path := tmp_path / "gsv.backup", replace=False)
    return path


@pytest.fixture
def new(tmp_path):
    return Home(tmp_path / "new")
