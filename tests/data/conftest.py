import pytest
from support.kernels import Installation


@pytest.fixture
def beside(kernel):
    """The `gsv` command on the machine of the test's kernel."""
    return Installation(kernel.home.directory)
