"""Input beyond each limit, against the real daemon with its memory capped."""

import re
from contextlib import ExitStack

import pytest

from bench import model
from bench.limits.people import Person, confine
from bench.limits.refusals import CASES
from bench.scale.rig import fresh_rig
from gsv.protocol import fs


@pytest.fixture(scope="module")
def rig():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GSV_LISTEN", "127.0.0.1:0")
        with model.serving() as url, fresh_rig(url) as rig:
            confine(rig)
            yield rig
            assert "ERROR" not in rig.home.log.read_text()


@pytest.mark.parametrize("title", CASES)
def test_it_is_refused_with_its_cause_and_another_person_still_connects_and_writes(rig, title):
    prepare, expected = CASES[title]
    with ExitStack() as stack:
        assert re.search(expected, prepare(rig, Person(rig, stack))(), re.DOTALL)
        assert Person(rig, stack).call(fs.Write("note", "x" * 2**20)).ok
