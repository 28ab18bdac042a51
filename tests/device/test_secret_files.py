import pytest
from support.devices import asks, thread_device, use
from support.model import shell

from gsv.device import secrecy
from gsv.device.shell.tags import parts_of
from gsv.device.workspace import Workspace
from gsv.protocol import fs

KEY = "-----BEGIN PRIVATE KEY-----\\n" + "A" * 64
SECRETS = {
    "service-account.json": "",
    "wp-config.php": "",
    "env.local": "",
    "project-4f3a2b.json": f'{{"private_key": "{KEY}"}}',
    "deploy.py": f"TOKEN = 'ghp_{'a1' * 18}'",
    "database.yml": "password: dummy-pass-123",
    "config.toml": 'url = "postgres://me:dummy1234@db/app"',
}


@pytest.fixture
def secrets(work):
    for name, content in SECRETS.items():
        (work / name).write_text(f"{content}\nneedle\n")
    (work / "plain.py").write_text("needle\n")


@pytest.mark.parametrize(
    "name",
    [
        "serviceAccountKey.json",
        "client_secret_12.apps.json",
        "app-firebase-adminsdk-x1.json",
        "wp-config.php.bak",
        "prod.env",
        "id_ed25519_work",
        "api_keys.txt",
        "secrets.prod.yaml",
        "terraform.tfstate.backup",
        "kubeconfig",
        "AuthKey_1.p8",
        "secrets/db",
    ],
)
def test_these_names_are_likely_secrets(name):
    assert secrecy.has_secret_name(f"/{name}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("env.py", "token = read_token2"),
        ("secrets.py", "BEGIN = '-----BEGIN PRIVATE KEY-----'"),
        ("tokenizer.json", '{"eos_token": "endoftext"}'),
        ("package.json", '{"js-tokens": "^4.0.0", "jsonwebtoken": "^9.0.0"}'),
        ("env.example", "API_KEY=abc12345678"),
        ("wp-config-sample.php", ""),
        ("id_rsa.pub", ""),
        ("ci.yml", "token: ${{ secrets.TOKEN }}\npassword: postgres"),
        ("README.md", "AKIAIOSFODNN7EXAMPLE"),
    ],
)
def test_ordinary_files_are_not(work, name, content):
    (work / name).write_text(content)
    assert "likely-secret" not in Workspace(work, []).place(str(work / name)).tags


@pytest.mark.usefixtures("secrets")
def test_every_way_to_read_a_likely_secret_asks(me, model, box, work, tmp_path):
    with thread_device(me, "far", tmp_path / "far"):
        for name in SECRETS:
            me.answer(asks(me, model, "Read", path=name), "deny")
            me.answer(asks(me, model, "Search", query="needle", path=name), "deny")
            for script in (f"cat {name}", f"grep needle *{name[-3:]}", f"sort < {name}"):
                assert "unclassified" in parts_of(Workspace(work, []), script, str(work))[0].tags
        for destination in ("taken", "far:taken"):
            model.script(shell(f"cp box:env.local {destination}"))
            waiting = me.run()
            assert "env.local" in waiting.pending_hil.preview
            me.answer(waiting, "deny")
    assert not any("needle" in result for result in me.results())


@pytest.mark.usefixtures("secrets")
def test_a_search_of_a_folder_goes_on_without_them_and_names_them_whatever_the_query(me, model, box, work):
    found, note = use(me, model, "Search", query="needle").splitlines()
    assert found == f"{work}/plain.py:1: needle"
    assert all(f"{work}/{name}" in note for name in SECRETS)
    for guess in ("dummy-pass-1", "dummy-pass-2"):
        assert use(me, model, "Search", query=guess).splitlines() == ["No matches.", note]
    me.answer(asks(me, model, "Search", query="needle", path="env.local"))
    assert me.results()[-1] == f"{work}/env.local:2: needle"
    assert me.call(fs.Search("needle", target="box")).count == len(SECRETS) + 1


def test_matches_in_a_secret_do_not_count_towards_the_limit(me, model, box, work):
    (work / "env.local").write_text("needle\n" * 600)
    (work / "plain").write_text("needle\n")
    said = use(me, model, "Search", query="needle")
    assert "plain:1" in said
    assert "More matches" not in said


def test_an_edit_cannot_guess_at_a_secret(me, model, box, work):
    (work / "env.local").write_text("PIN=1234")
    for guess in ("PIN=1", "PIN=2"):
        me.answer(asks(me, model, "Edit", path="env.local", oldString=guess, newString="x"), "deny")
    assert len(set(me.results())) == 1
