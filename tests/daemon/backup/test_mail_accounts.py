from support.kernels import Installation, ThreadKernel
from support.mail import PASSWORD, letter
from support.person import Person

from gsv.protocol import mail


def test_a_mail_account_comes_back_from_a_backup_and_its_password_is_in_no_export(
    kernel, me, mailbox, tmp_path, empty_database_url
):
    mailbox.deliver(letter("Kept"))
    servers = f"--imap {mailbox.imap_url} --smtp {mailbox.smtp_url} --user {mailbox.user}"
    me.sh(f"echo {PASSWORD} | mail add home --address {mailbox.address} {servers}")
    me.sh("sched add --on-mail from:ann --command true")
    client = Installation(tmp_path / "client")
    client.env |= {"GSV_URL": kernel.url, "GSV_TOKEN": kernel.home.token.read_text()}
    client.run("export", exported := tmp_path / "export")
    files = [path for path in (*exported.rglob("*"), *kernel.home.directory.glob("*.log")) if path.is_file()]
    assert exported / "schedules.json" in files
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]

    Installation(kernel.home.directory, kernel.database_url).run("backup", path := tmp_path / "all.backup")
    Installation(tmp_path / "new", empty_database_url).run("restore", path)
    restored = ThreadKernel(tmp_path / "new", empty_database_url)
    restored.start()
    try:
        with Person.connect(restored.url, restored.home.token.read_text()) as again:
            assert [it.subject for it in again.call(mail.List()).messages] == ["Kept"]
        assert restored.rows("SELECT position FROM mail_cursors") == kernel.rows("SELECT position FROM mail_cursors")
    finally:
        restored.stop()
