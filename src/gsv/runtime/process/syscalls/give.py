from gsv.kernel import notices
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import proc
from gsv.protocol.errors import LimitReached
from gsv.runtime.process.state import attachments, inbox

table = Table()

_MOST_IN_A_RUN = 50


@table.write(subject=lambda args: " ".join(args.paths)[:200])
def give(ctx: Context, args: proc.Give) -> proc.GiveResult:
    """The files wait on the run, and leave with its answer. Without a run they are a notice."""
    files, acting = attachments.copy_for_owner(ctx, args.paths), ctx.caller.process
    run = inbox.leading(ctx.tx, acting.pid) if acting else None
    if not (acting and run and run.conversation_id == acting.conversation_id):
        notices.post_message(ctx, "", "", files)
    elif len(given := run.origin.given_and(files)) > _MOST_IN_A_RUN:
        raise LimitReached(f"One answer can come with {_MOST_IN_A_RUN} files. Put them in an archive, and give that.")
    else:
        inbox.amend(ctx.tx, run.id, given=given)
    return proc.GiveResult(files)
