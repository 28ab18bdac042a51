from gsv.protocol import chats, proc

AIMED = {
    "proc.chat.get": lambda v: chats.Get(v.chat_pid),
    "proc.chat.work": lambda v: chats.Work(v.asking_pid),
    "proc.chat.update": lambda v: chats.Update(v.chat_pid, title="mine"),
    "proc.chat.withdraw": lambda v: chats.Withdraw(v.waiting_run_id, v.asking_pid),
    "proc.chat.resend": lambda v: chats.Resend(v.chat_pid),
    "proc.chat.erase": lambda v: chats.Erase(v.chat_pid),
    "proc.chat.start": lambda v: chats.Start("hello", "victim-agent"),
}
SWEEPING = {
    "proc.chat.list": lambda v: chats.List(query="zebra"),
    "proc.chat.locate": lambda v: chats.Locate([chats.MessageRef(v.chat_pid, 1)]),
}
PEOPLES_BUSINESS = (*AIMED, *SWEEPING)
VIEWS = (lambda v: chats.List(), lambda v: chats.Work(v.asking_pid))


def furnish(v, me, model):
    v.chat_pid = v.person.call(chats.Start(v.secret)).pid
    v.person.settle(v.chat_pid)
    v.waiting_run_id = v.person.call(proc.Send(v.secret, v.asking_pid)).run_id
