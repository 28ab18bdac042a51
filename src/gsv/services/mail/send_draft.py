"""Sending and drafting. A message is built first, so that the question shows what would really leave."""

import asyncio

from msgspec.structs import asdict

from gsv.base.tools.hashing import hash_of
from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.gate import call_action
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import dump
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import mail
from gsv.protocol.errors import Invalid, TooLarge, Unavailable
from gsv.protocol.oversight import GrantScope
from gsv.protocol.phrases import quoted
from gsv.protocol.sizes import size_text
from gsv.services.mail import accounts, jobs
from gsv.services.mail.jobs import Composed, Id
from gsv.services.remote.accounts import RemoteAccount
from gsv.services.remote.workers import Stopped

table = Table()

_NAMED_IN_A_QUESTION = 3


async def _compose(kernel: Kernel, caller: Caller, letter: mail.Letter) -> tuple[RemoteAccount, Id | None, Composed]:
    if letter.reply and letter.forward:
        raise Invalid("A message is a reply or a forward, not both.")
    if sum(len(it.data) for it in letter.attachments) > mail.MAX_ATTACHED_BYTES:
        raise TooLarge(f"Attachments can be {size_text(mail.MAX_ATTACHED_BYTES)} in all. Send less, or a link.")
    original = Id.parse(typed) if (typed := letter.reply or letter.forward) else None
    if original:
        caller.require(mail.Read.syscall)
    account = await accounts.find(kernel, caller, letter.account or (original.account if original else None))
    if original and original.account != account.name:
        raise Invalid(f"That message is in the account {original.account}, so only that one can answer or forward it.")
    job = jobs.Compose(mail.Letter(**asdict(letter)), original)
    return account, original, await accounts.ask(kernel, account, job, Composed)


def _declare_reading(ctx: Context, account: RemoteAccount, original: Id | None, message: Composed) -> None:
    if original:
        action = call_action(ctx.caller, mail.Read(str(original)), str(original))
        action.source, action.detail = accounts.source(account), f"The earlier mail: {message.original}"
        ctx.declare(action)


def _shown(sender: str, message: Composed, text: str) -> str:
    """The text is set off, so that none of its lines can pose as one of ours."""
    facts = {"From": [sender], "To": message.to, "Cc": message.cc, "Bcc": message.bcc, "Subject": [message.subject]}
    lines = [f"{name}: {', '.join(values)}" for name, values in facts.items() if values]
    lines += [f"A recipient is called: {quoted(name, len(name))}" for name in message.names]
    lines += [f"Attached: {quoted(it.name, len(it.name))} ({size_text(it.size)})" for it in message.attachments]
    return "\n".join([*lines, "", *(f"> {line}" for line in text.splitlines())])


def _actions(account: RemoteAccount, args: mail.Send, message: Composed) -> list[Action]:
    """Each recipient is an action, so a grant for one covers no other. They read alike, and so make one question."""
    everyone = message.recipients
    more = f" and {len(rest)} more" if (rest := everyone[_NAMED_IN_A_QUESTION:]) else ""
    wording = f"send the mail {quoted(message.subject)} to {', '.join(everyone[:_NAMED_IN_A_QUESTION])}{more}"
    detail = _shown(accounts.info(account).address, message, args.text)
    files = [(it.name, hash_of(it.data)) for it in args.attachments]
    effect = hash_of(dump([detail, args.to, args.cc, files, args.reply, args.forward]).encode())
    return [
        Action(
            args.syscall,
            {"account": account.name, "to": address, "subject": message.subject},
            address,
            frozenset({"mutating", "network"}),
            effect,
            scope=GrantScope("mail", args.syscall, address),
            wider_scopes=(GrantScope("mail", args.syscall, f"@{address.partition('@')[2]}"),),
            wording=wording,
            detail=detail,
        )
        for address in everyone
    ]


@table.staged(by_effects=True, subject=lambda args: " ".join(args.to))
async def send(kernel: Kernel, caller: Caller, args: mail.Send, admit: Admit) -> Finish:
    account, original, message = await _compose(kernel, caller, args)
    if not message.recipients:
        raise Invalid("The message has no recipient. Say whom it is to.")
    if not (args.text.strip() or message.attachments or args.subject.strip()):
        raise Invalid("The message is empty, so it was not sent. Give it a text.")
    smtp = await accounts.server(kernel, account, accounts.info(account).smtp)
    actions = await asyncio.to_thread(_actions, account, args, message)

    def declare(ctx: Context) -> None:
        _declare_reading(ctx, account, original, message)
        for action in actions:
            ctx.declare(action)

    await admit(declare)  # this stores a script's intent, so that a restart does not run it again
    job = jobs.Send(smtp, message, original if args.reply else None)
    try:
        result = await accounts.ask(kernel, account, job, mail.SendResult)
    except Stopped as error:
        raise Unavailable(f"{error.message} The mail may have been sent, so do not simply send it again.") from error
    return lambda ctx: result


@table.staged(by_effects=True, subject=lambda args: " ".join(args.to))
async def draft(kernel: Kernel, caller: Caller, args: mail.Draft, admit: Admit) -> Finish:
    account, original, message = await _compose(kernel, caller, args)
    fields = {"account": account.name, "to": ", ".join(message.recipients), "subject": message.subject}
    action = Action(args.syscall, fields, fields["to"], frozenset({"mutating"}), args.text)
    action.wording = f"put the mail {quoted(message.subject)} in your drafts"
    action.detail = _shown(accounts.info(account).address, message, args.text)

    def declare(ctx: Context) -> None:
        _declare_reading(ctx, account, original, message)
        ctx.declare(action)

    await admit(declare)
    result = await accounts.ask(kernel, account, jobs.Draft(message), mail.DraftResult)
    return lambda ctx: result
