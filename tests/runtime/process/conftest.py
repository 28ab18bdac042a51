import pytest
from support.obedient import Obedient


@pytest.fixture
def agents(model):
    agents = Obedient(model)
    yield agents
    agents.release()
