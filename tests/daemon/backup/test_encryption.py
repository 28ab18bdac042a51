import io
import random
import zipfile

import pexpect
import pyrage
import pytest
from support.kernels import Installation

from gsv.daemon.backup import restoring, saving
from gsv.daemon.backup.age import passphrase, payload
from gsv.protocol.backup import Key, Lock
from gsv.protocol.errors import Invalid, Unauthenticated

WORDS = "correct horse ☕"


@pytest.fixture(autouse=True)
def quick_passphrases(monkeypatch):
    monkeypatch.setattr(passphrase, "WORK_FACTOR", 4)


@pytest.fixture
def identity(tmp_path):
    """Its file, and its public key."""
    secret = pyrage.x25519.Identity.generate()
    (path := tmp_path / "key.txt").write_text(f"# a comment\n{secret}\n")
    return str(path), str(secret.to_public())


@pytest.fixture(params=["passphrase", "recipient"])
def lock_and_key(request, identity):
    if request.param == "passphrase":
        return Lock(WORDS.encode()), Key(WORDS.encode())
    return Lock(recipients=[identity[1]]), Key(identity=identity[0])


@pytest.mark.parametrize("size", [0, 1, 2**16 - 1, 2**16, 2**16 + 1, 2**17, 200_000])
def test_another_implementation_reads_what_is_written_and_any_part_reads_back(size):
    dice, file = random.Random(size), io.BytesIO()
    data = dice.randbytes(size)
    payload.write(file, passphrase.write_header(file, WORDS.encode()), lambda plain: plain.write(data))
    assert pyrage.passphrase.decrypt(file.getvalue(), WORDS) == data
    reader = payload.reader(file, passphrase.read_header(file, WORDS.encode()))
    for _ in range(20):
        start, count = reader.seek(dice.randint(0, size)), dice.randint(0, size)
        assert reader.read(count) == data[start : start + count]


def test_a_backup_that_another_implementation_encrypted_is_read(backup):
    expected = saving.check(backup)
    backup.write_bytes(pyrage.passphrase.encrypt(backup.read_bytes(), WORDS, armored=True))
    assert saving.check(backup, Key(WORDS.encode())) == expected


def test_an_encrypted_backup_opens_only_with_its_key(old, new, tmp_path, lock_and_key):
    lock, key = lock_and_key
    (folder := tmp_path / "safe").mkdir()
    saving.save(old, folder, replace=False, lock=lock)
    (path,) = folder.iterdir()
    assert path.suffix == ".age" and not zipfile.is_zipfile(path) and b"manifest" not in path.read_bytes()
    (tmp_path / "other.txt").write_text(str(pyrage.x25519.Identity.generate()))
    for wrong in (None, Key(b"a guess"), Key(identity=str(tmp_path / "other.txt"))):
        with pytest.raises((Invalid, Unauthenticated), match=r"passphrase|identity"):
            restoring.restore(new, path, key=wrong)
    assert not new.directory.exists()
    restoring.restore(new, path, key=key)
    assert new.token.read_text() == old.token.read_text()


def test_damage_to_an_encrypted_backup_is_refused(old, tmp_path, lock_and_key):
    lock, key = lock_and_key
    saving.save(old, path := tmp_path / "locked", replace=False, lock=lock)
    whole, dice = path.read_bytes(), random.Random(1)
    places = [*dice.sample(range(150), 15), *dice.sample(range(len(whole)), 15)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x80]) + whole[at + 1 :] for at in places]
    for data in [whole[:40], whole[:160], whole[:-1], whole + b"x", *flipped]:
        path.write_bytes(data)
        with pytest.raises(Invalid):
            saving.check(path, key)


def test_a_bad_lock_saves_nothing_and_a_plain_file_does_not_pass_as_locked(old, backup, tmp_path):
    for lock in (Lock(b""), Lock(recipients=[str(pyrage.x25519.Identity.generate())])):
        with pytest.raises(Invalid) as refusal:
            saving.save(old, tmp_path / "locked", replace=False, lock=lock)
        assert "SECRET" not in refusal.value.message and not (tmp_path / "locked").exists()
    with pytest.raises(Invalid, match="not encrypted"):
        saving.check(backup, Key(WORDS.encode()))


def test_the_commands_take_a_recipient_and_its_identity(old, tmp_path, identity):
    gsv = Installation(old.directory)
    assert "is encrypted" in gsv.run("backup", tmp_path / "locked", "--recipient", identity[1]).stdout
    gsv.run("restore", "--check", tmp_path / "locked", "--identity", identity[0])


def test_a_terminal_offers_a_passphrase(old, tmp_path):
    gsv, path = Installation(old.directory), str(tmp_path / "locked")
    terminal = pexpect.spawn(gsv.command, ["backup", path], env=gsv.env)
    for prompt, answer in (("[Y/n]", ""), ("Passphrase:", "tea for two"), ("Again:", "tea for two")):
        terminal.expect_exact(prompt)
        terminal.sendline(answer)
    assert b"is encrypted" in terminal.read() and terminal.wait() == 0
    gsv.run("restore", "--check", path, "--passphrase", stdin="tea for two\n")
