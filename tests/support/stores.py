"""`pytest --store postgres` selects the tests that can use either store, and runs them on PostgreSQL."""

from contextlib import closing

import pytest

from support.postgres import PostgresServer


def pytest_addoption(parser):
    parser.addoption("--store", choices=["sqlite", "postgres"], default="sqlite", help="what the kernels run on")


def pytest_configure(config):
    config.addinivalue_line("markers", "only_sqlite: tests SQLite's own machinery")


def pytest_collection_modifyitems(config, items):
    if config.getoption("store") == "postgres":
        config.hook.pytest_deselected(items=[item for item in items if not _fits_either_store(item)])
        items[:] = filter(_fits_either_store, items)


def _fits_either_store(item):
    return "on_postgres" in item.fixturenames and not item.get_closest_marker("only_sqlite")


@pytest.fixture(scope="session")
def postgres_server():
    with closing(PostgresServer()) as server:
        yield server


@pytest.fixture
def new_postgres_url(postgres_server):
    """Makes databases that last for the test: empty ones, or copies of the one at a URL."""
    made = []

    def new(like=None):
        made.append(postgres_server.new_database(like))
        return made[-1]

    yield new
    for url in made:
        postgres_server.drop_database(url)


@pytest.fixture
def postgres_url(new_postgres_url):
    """An empty database, whichever store the suite runs on."""
    return new_postgres_url()


@pytest.fixture
def on_postgres(request):
    return request.config.getoption("store") == "postgres"


@pytest.fixture
def empty_database_url(request, on_postgres):
    """None when the suite runs on SQLite."""
    return request.getfixturevalue("postgres_url") if on_postgres else None
