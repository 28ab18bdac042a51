"""The real command, on installations that are really broken."""

import json
import shutil
import socket

import pytest
from support.kernels import Installation


def doctor(installation, status, **env):
    report = json.loads(installation.run("doctor", "--json", status=status, env=env).stdout)
    assert report["ok"] == (status == 0)
    assert all(check["remedy"] for check in report["checks"] if check["status"] != "ok")
    return {check["name"]: check for check in report["checks"]}


def problems(checks):
    return {name: check["finding"] for name, check in checks.items() if check["status"] == "problem"}


@pytest.fixture
def stopped(tmp_path, home_template):
    installation = Installation(shutil.copytree(home_template, tmp_path / "installed"))
    yield installation
    installation.stop()


def test_a_sound_installation_passes_with_one_request_to_the_model(installation, model):
    checks = doctor(installation, 0)
    assert set(checks) == {"kernel", "home", "disk", "database", "network", "model", "shell", "devices", "confinement"}
    assert len(model.requests) == 1 and "mock answered" in checks["model"]["finding"]


def test_a_damaged_database_is_named_and_left_untouched(stopped):
    with stopped.home.database.open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)
    stopped.home.directory.chmod(0o755)
    before = stopped.home.database.read_bytes()
    found = problems(doctor(stopped, 1))
    assert set(found) == {"home", "database"} and "damaged" in found["database"]
    assert stopped.home.database.read_bytes() == before and not stopped.home.is_locked()


def test_bad_settings_hide_no_other_finding(stopped):
    stopped.home.settings.write_text("{")
    stopped.home.database.unlink()
    said = stopped.run("doctor", status=1).stdout
    assert "client.json is damaged" in said and "empty or missing" in said
    assert not stopped.home.database.exists()


def test_a_taken_port_is_named(stopped):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        found = problems(doctor(stopped, 1, GSV_LISTEN=f"127.0.0.1:{taken.getsockname()[1]}"))
    assert list(found) == ["kernel"] and "already in use" in found["kernel"]
