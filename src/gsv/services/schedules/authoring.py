"""Checks a plan, and binds it to the rights of whoever writes it."""

from zoneinfo import ZoneInfo

from msgspec.structs import replace

from gsv.kernel import accounts
from gsv.kernel.approval import grants, links
from gsv.kernel.config.settings import person_zone
from gsv.kernel.context import Context
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.proc import PERSONAL, Spawn
from gsv.protocol.remedies import Remedy
from gsv.protocol.sched import CommandTarget, EventTarget, Plan, SpawnTarget, text_of
from gsv.runtime.process.prompt import profiles
from gsv.runtime.process.state import messaging, spawning
from gsv.runtime.process.state.processes import Bound
from gsv.services.schedules import occurrences
from gsv.services.schedules.schedules import Author, Schedule, lacks_account


def own_zone(ctx: Context) -> ZoneInfo:
    return person_zone(ctx.tx, ctx.caller.owner)


def refuse_if_scheduled(ctx: Context) -> None:
    """A scheduled run may not change schedules, or a reminder could renew itself for ever."""
    if ctx.caller.process and messaging.origin_of(ctx).schedule_id:
        raise Forbidden(
            "A run that a schedule started cannot create, change or start schedules. Say what is needed in your answer."
        )


def checked(ctx: Context, plan: Plan, zone: ZoneInfo) -> Plan:
    target = plan.target
    if not text_of(target).strip() or (plan.check is not None and not plan.check.strip()):
        raise Invalid("The prompt, message, command or check is empty. Say what the schedule is to do.")
    if not plan.name.strip() or not plan.name.isprintable():
        raise Invalid("A schedule's name must be one line of text.")
    if isinstance(target, EventTarget):
        target = replace(target, pid=messaging.recipient(ctx, target.pid).pid)
    claims = sorted({claim.strip().lower() for claim in plan.claims})
    expression = occurrences.fixed(plan.expression, zone, ctx.tx.now)
    return replace(plan, name=plan.name.strip(), expression=expression, target=target, claims=claims)


def author_of(ctx: Context, plan: Plan) -> Author:
    tx, caller, target = ctx.tx, ctx.caller, plan.target
    spawn = Spawn(profile="cron")
    if isinstance(target, SpawnTarget):
        if target.profile.lower() in (PERSONAL, "personal"):
            raise Invalid(
                "A schedule cannot spawn the personal process.",
                remedy=Remedy("Send it an event with --pid personal.", "Choose another agent."),
            )
        spawn = Spawn(target.run_as, target.profile, target.label, cwd=target.cwd, mounts=target.mounts)
    elif isinstance(target, CommandTarget):
        spawn = Spawn(target.run_as or (caller.account.username if caller.is_person else None), "cron", cwd=target.cwd)
    account, _, setup = spawning.draft(ctx, spawn, "")
    profiles.load(tx, setup.profile, account, accounts.get(tx, account.owner_uid))
    if account.owner_uid != caller.owner.uid:
        raise Invalid(
            "A schedule runs as one of its owner's accounts.",
            remedy=Remedy("Leave out --as.", "Choose one of your agents."),
        )
    bounds = setup.bounds
    if account.kind == "human":  # unattended, a person's command has their files but also their agent's policy
        bounds = list(dict.fromkeys([Bound(accounts.default_agent(tx, account).uid, "cron"), *bounds]))
    may_wait = caller.is_person or bool(caller.process and caller.process.interactive)
    setup = replace(setup, bounds=bounds, interactive=plan.wait_for_approval and may_wait)
    pid = caller.process.pid if caller.process else None
    named = links.typed_links(words_of(plan))
    typed = [str(url) for url in named if caller.process and "message" in links.where_seen(tx, caller.process, url)]
    return Author(caller.account.username, pid, caller.is_person, account.uid, setup, messaging.origin_of(ctx), typed)


def words_of(plan: Plan) -> str:
    return f"{text_of(plan.target)}\n{plan.check or ''}"


def after_edit(ctx: Context, old: Schedule, plan: Plan, *, is_approved: bool) -> Author:
    """An edit never lends its rights or grants to someone else's words."""
    if old.owner_uid != ctx.caller.owner.uid:
        raise Forbidden("Root can enable, disable, run and remove another person's schedule, but not rewrite it.")
    if not ctx.caller.is_person:
        limits = [(old.plan.budget_usd, plan.budget_usd), (old.plan.budget_tokens, plan.budget_tokens)]
        if any(was is not None and (now is None or now > was) for was, now in limits):
            raise Forbidden("Only a person can raise a schedule's budget.")
        if is_approved and (plan.target, plan.check) == (old.plan.target, old.plan.check):
            return _same_author(old, plan)
        grants.end_with_schedule(ctx.tx, old.id)
        return author_of(ctx, plan)
    if plan.target == old.plan.target and not (old.author.is_person and lacks_account(ctx.tx, old)):
        return _same_author(old, plan)
    if not old.author.is_person and text_of(plan.target) == text_of(old.plan.target):
        raise Invalid(
            f"{old.author.name} wrote what this schedule does. To change how it runs, give the text again, reworded."
        )
    return author_of(ctx, plan)


def _same_author(old: Schedule, plan: Plan) -> Author:
    return replace(old.author, setup=replace(old.author.setup, interactive=plan.wait_for_approval))
