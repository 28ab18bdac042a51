"""Reading and sorting mail. Whatever shows a stranger's words marks the run."""

import asyncio
from collections import defaultdict
from datetime import datetime

from gsv.base.clock import moment
from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import person_zone
from gsv.kernel.context import Context
from gsv.kernel.gate import call_action
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import mail, mail_query
from gsv.protocol.calls import Result
from gsv.protocol.errors import Invalid, NotFound, SyscallError
from gsv.protocol.phrases import counted, quoted
from gsv.services.mail import accounts, jobs
from gsv.services.mail.jobs import Id
from gsv.services.remote.accounts import RemoteAccount

table = Table()


def _showing(account: RemoteAccount, result: Result) -> Finish:
    def finish(ctx: Context) -> Result:
        ctx.note_outside(accounts.source(account))
        return result

    return finish


async def _by_account(kernel: Kernel, caller: Caller, typed: list[str]) -> list[tuple[RemoteAccount, list[Id]]]:
    ids: dict[str, list[Id]] = defaultdict(list)
    for each in dict.fromkeys(map(Id.parse, typed)):
        ids[each.account].append(each)
    return [(await accounts.find(kernel, caller, name), own) for name, own in ids.items()]


@table.task(changes=False)
async def folders(kernel: Kernel, caller: Caller, args: mail.Folders) -> Finish:
    chosen = await kernel.db.read(lambda tx: accounts.chosen(tx, caller.owner.uid, args.account))
    found = [it for each in chosen for it in await accounts.ask(kernel, each, jobs.ListFolders(), list[mail.Folder])]
    return lambda ctx: mail.FoldersResult(found)


@table.task(changes=False, subject=lambda args: args.query)
async def list_messages(kernel: Kernel, caller: Caller, args: mail.List) -> Finish:
    today = await kernel.db.read(lambda tx: moment(tx.now, person_zone(tx, caller.owner)).date())
    query = mail_query.parse(args.query, today)
    chosen = await kernel.db.read(lambda tx: accounts.chosen(tx, caller.owner.uid, query.account))

    async def of(account: RemoteAccount) -> mail.ListResult | SyscallError:
        job = jobs.List(query, args.offset + args.limit, args.everywhere)
        try:
            return await accounts.ask(kernel, account, job, mail.ListResult)
        except SyscallError as error:
            return error

    answers = await asyncio.gather(*map(of, chosen))
    lists = [it for it in answers if isinstance(it, mail.ListResult)]
    errors = [it for it in answers if isinstance(it, SyscallError)]
    if not lists:
        raise errors[0]
    messages = [message for it in lists for message in it.messages]
    if len(lists) > 1 or args.everywhere:  # one folder keeps the order of arrival, which no sender can choose
        messages.sort(key=lambda it: datetime.fromisoformat(it.date), reverse=True)
    problems = [it.problem for it in errors if not isinstance(it, NotFound)]  # a folder need not be in every account
    page = messages[args.offset : args.offset + args.limit]
    result = mail.ListResult(page, sum(it.total for it in lists), problems)
    return _showing(chosen[0], result) if page else lambda ctx: result


@table.task(changes=False, subject=lambda args: args.id)
async def read(kernel: Kernel, caller: Caller, args: mail.Read) -> Finish:
    [(account, [id_])] = await _by_account(kernel, caller, [args.id])
    return _showing(account, await accounts.ask(kernel, account, jobs.Read(id_, args.thread), mail.ReadResult))


@table.task(changes=False, subject=lambda args: args.id)
async def attachments(kernel: Kernel, caller: Caller, args: mail.Attachments) -> Finish:
    [(account, [id_])] = await _by_account(kernel, caller, [args.id])
    return _showing(account, await accounts.ask(kernel, account, jobs.Attachments(id_), mail.AttachmentsResult))


@table.staged(by_effects=True, subject=lambda args: " ".join(args.ids))
async def move(kernel: Kernel, caller: Caller, args: mail.Move, admit: Admit) -> Finish:
    plans = [
        (account, ids, await accounts.ask(kernel, account, jobs.PlanMove(ids, args.folder, args.create), jobs.MovePlan))
        for account, ids in await _by_account(kernel, caller, args.ids)
    ]
    messages, folder = [it for *_, plan in plans for it in plan.messages], plans[0][2].folder.name
    action = call_action(caller, args, f"{' '.join(args.ids)} to {folder}", "mutating")
    if any(plan.is_emptied for *_, plan in plans):
        action.tags |= {"destructive"}
    action.wording = f"move {counted(len(messages), 'mail')} to {quoted(folder)}"
    action.detail = "\n".join(f"{quoted(it.subject)} from {quoted(it.sender)}" for it in messages)
    await admit(lambda ctx: ctx.declare(action))
    for account, ids, plan in plans:
        await accounts.ask(kernel, account, jobs.Move(ids, plan.folder.name), bool)
    return lambda ctx: mail.ChangeResult(len(messages))


@table.task(subject=lambda args: " ".join(args.ids))
async def flag(kernel: Kernel, caller: Caller, args: mail.Flag) -> Finish:
    if args.read is None and args.flagged is None:
        raise Invalid("Say whether to mark the messages as read or unread, or to flag or unflag them.")
    wanted = await _by_account(kernel, caller, args.ids)
    for account, ids in wanted:
        await accounts.ask(kernel, account, jobs.Flag(ids, args.read, args.flagged), bool)
    return lambda ctx: mail.ChangeResult(sum(len(ids) for _, ids in wanted))
