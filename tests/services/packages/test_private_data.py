from support.mail import letter
from support.model import shell

from gsv.protocol import mail, proc


def test_mounts_keep_a_process_from_mail_and_calendars_unless_its_terms_name_them(me, model, mailbox, add):
    def attempt(*scripts, **options):
        pid = me.spawn(**options)
        model.script(*map(shell, scripts), "done")
        assert not me.run(pid=pid).pending_hil
        return me.call(proc.Context(pid)).prompt, me.results(pid)

    mailbox.deliver(letter("Diagnosis", "In confidence."))
    mailbox.add_to(me)
    read = f"mail read {me.call(mail.List()).messages[0].id}"
    me.sh("mkdir ~/project")
    tries = ("mail list", read, "mail accounts", "calendar list", "sched add --on-mail x --command true")
    prompt, results = attempt(*tries, mounts=[proc.Mount("folder", "/home/user/project")])
    assert mailbox.address not in prompt
    assert ["limited by mounts" in it for it in results] == [True] * len(tries)

    add('capabilities = ["shell.exec", "mail.list"]\n[agents.sorter]\nprompt = "Sort."', enable=True)
    terms = me.sh("pkg show tool")
    assert "it can search your mail" in terms and "read all" not in terms and "calendars" not in terms
    _, (listed, refused) = attempt("mail list", read, run_as="tool#sorter")
    assert "Diagnosis" in listed and "lacks the capability mail.read" in refused
