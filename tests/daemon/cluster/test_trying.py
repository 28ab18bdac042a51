import re
import signal
import subprocess
import tempfile
from itertools import takewhile
from pathlib import Path

import psutil
import pytest
from support.devices import has_ended
from support.person import Person
from support.servers import needing_programs
from support.waiting import eventually

from gsv.daemon.cluster.trial import interruptions
from gsv.daemon.cluster.trial.balancer import balancing
from gsv.daemon.cluster.trial.program import free_port
from gsv.daemon.cluster.trial.servers import Temporal


def test_one_command_runs_a_cluster_and_ctrl_c_leaves_nothing(empty_installation, postgres_server, model, tmp_path):
    with needing_programs():
        Temporal(tmp_path / "temporal")
    command = [empty_installation.command, "cluster", "try"]
    with subprocess.Popen(command, env=empty_installation.env, stdout=subprocess.PIPE, text=True) as trial:
        try:
            said = "".join(takewhile(lambda line: "Ctrl-C" not in line, trial.stdout))
            url, token_file = re.search(r"GSV_URL=(\S+)", said)[1], Path(re.search(r"cat (\S+)\)", said)[1])
            children = [child.pid for child in psutil.Process(trial.pid).children()]
            psutil.Process(int(re.findall(r"pid (\d+)", said)[1])).terminate()
            again = empty_installation.run("cluster", "try", "--dir", token_file.parents[1], status=1)
            assert "already runs" in again.stderr
            for _ in range(3):
                with Person.connect(url, token_file.read_text()) as person:
                    person.set("config/ai/endpoint", model.url)
                    person.set("config/ai/model", "mock")
                    assert person.chat("hello") == "done"
        finally:
            eventually(lambda: trial.send_signal(signal.SIGINT) or trial.poll() is not None, 120)  # impatiently
    assert trial.returncode == 0 and len(children) == 5 and all(map(has_ended, children))
    assert token_file.is_relative_to(tempfile.gettempdir()) and not token_file.parents[1].exists()
    assert not empty_installation.home.directory.exists()


def test_a_start_that_fails_or_is_interrupted_leaves_a_folder_that_serves_again(
    empty_installation, postgres_server, tmp_path
):
    with needing_programs():
        Temporal(tmp_path / "temporal")
    with tempfile.TemporaryDirectory() as folder:  # one that PostgreSQL's user can reach
        arguments = ["cluster", "try", "--dir", folder]
        assert "no `temporal`" in empty_installation.run(*arguments, status=1, env={"PATH": ""}).stderr
        with subprocess.Popen([empty_installation.command, *arguments], env=empty_installation.env) as trial:
            try:
                eventually(lambda: any(Path(folder).glob("postgres/*/base")), 60)
            finally:
                trial.send_signal(signal.SIGINT)
        assert trial.returncode == 0 and not Path(folder, "postgres", "data").exists()


def test_ctrl_c_waits_until_a_launch_is_on_record():
    recorded = []
    with pytest.raises(KeyboardInterrupt), interruptions.deferred():
        signal.raise_signal(signal.SIGINT)
        recorded.append("server")
    assert recorded


def test_the_balancer_takes_its_last_port_unless_that_is_in_use():
    last = free_port()
    with balancing([], last) as first, balancing([], last) as second:
        assert first == last != second


def test_a_folder_with_other_files_is_refused(empty_installation, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("mine")
    assert "holds other files" in empty_installation.run("cluster", "try", "--dir", tmp_path / "mine", status=1).stderr


@pytest.mark.parametrize(
    ("has_database", "complaint"), [(False, "Set GSV_DATABASE_URL too"), (True, "Cannot use Temporal at")]
)
def test_a_node_that_cannot_join_says_why(empty_installation, postgres_url, has_database, complaint):
    env = {"GSV_TEMPORAL_ADDRESS": f"127.0.0.1:{free_port()}", "GSV_DATABASE_URL": postgres_url * has_database}
    assert complaint in empty_installation.run("kernel", "start", status=1, env=env).stderr


def test_a_home_that_began_on_postgres_does_not_start_over_on_sqlite(empty_installation, postgres_url):
    empty_installation.run("kernel", "start", env={"GSV_DATABASE_URL": postgres_url})
    empty_installation.run("kernel", "stop")
    refused = empty_installation.run("account", "list", status=1, env={"GSV_DATABASE_URL": ""})
    assert "Set GSV_DATABASE_URL" in refused.stderr and not empty_installation.home.database.exists()
