import plistlib
from pathlib import Path

from gsv.base.home import Home
from gsv.cli.kernel import kernel_program
from gsv.cli.service import launchd_service, systemd_service
from gsv.client.launcher import DAEMON_COMMAND

AWKWARD = Path('/data/my "gsv" 100% <$home>\\')


def test_a_systemd_unit_quotes_an_awkward_path():
    unit = systemd_service(kernel_program(Home(AWKWARD)), {"GSV_HOME": str(AWKWARD)}).content.decode()
    assert 'Environment="GSV_HOME=/data/my \\"gsv\\" 100%% <$home>\\\\"\n' in unit
    assert '"-P" "-m" "gsv.daemon"\n' in unit


def test_a_launchd_job_keeps_an_awkward_path():
    job = plistlib.loads(launchd_service(kernel_program(Home(AWKWARD)), {"GSV_HOME": str(AWKWARD)}).content)
    assert job["EnvironmentVariables"] == {"GSV_HOME": str(AWKWARD)}
    assert job["ProgramArguments"] == list(DAEMON_COMMAND)
