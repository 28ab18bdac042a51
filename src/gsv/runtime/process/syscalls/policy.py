from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.protocol import oversight
from gsv.runtime.process.run import rehearsal

table = Table()

_ALWAYS_ASK = [
    "changing context.d or skills.d",
    "a file mode that lets other accounts in",
    "a child that runs as another agent, or a message to a process that runs as you",
    "giving a schedule a standing permission",
    "your own command using your rights after it has read what an agent can change",
]


@table.write(who="people", changes=False)  # it may create a template's account
def show_policy(ctx: Context, args: oversight.ShowPolicy) -> oversight.RulesResult:
    actor = rehearsal.actor_for(ctx, args.run_as, args.pid)
    policies = [rules for policy in actor.policies if (rules := list(policy.listed()))]
    return oversight.RulesResult(actor.account.username, policies, _ALWAYS_ASK)


@table.task(who="people", changes=False, subject=lambda args: args.call)
async def explain_policy(kernel: Kernel, caller: Caller, args: oversight.ExplainPolicy) -> Finish:
    result = await rehearsal.explain(kernel, caller, args)
    return lambda ctx: result
