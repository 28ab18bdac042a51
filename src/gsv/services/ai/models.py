"""ai.models: what an endpoint offers, with prices."""

from functools import partial

from msgspec.structs import replace

from gsv.kernel import accounts
from gsv.kernel.budget.prices import ModelFacts, PriceBook
from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.models import listing
from gsv.models.client import ModelClient
from gsv.models.errors import ModelError
from gsv.models.listing import Listed
from gsv.protocol.errors import Invalid, Unavailable
from gsv.protocol.models import ListModels, ModelInfo, ModelsResult
from gsv.protocol.remedies import Remedy
from gsv.runtime.process.run import other_models
from gsv.runtime.process.run.model_choice import address_check, is_remote, remote_endpoint, with_best_known
from gsv.services.ai.setup import preview

table = Table()

_ASKING_SECONDS = 20
_MOST_MODELS = 2000


def _settings(tx: Tx, caller: Caller, args: ListModels) -> Settings:
    account = caller.own_account(tx, args.account) if args.account else accounts.default_agent(tx, caller.owner)
    settings = preview(tx, caller, args.unsaved)[0] if args.unsaved else Settings(tx, account)
    if (chosen := other_models.fallback(settings) if args.fallback else settings) is None:
        remedy = Remedy("Set ai/fallback/provider or ai/fallback/endpoint.", "Choose one.", "model")
        raise Invalid("No fallback is set.", remedy=remedy)
    if not is_remote(chosen):
        remedy = Remedy("Set ai/provider or ai/endpoint.", "Choose a provider.", "model")
        raise Invalid("The embedded model is in use, and it has no list of models.", remedy=remedy)
    return chosen


@table.task(who="people", changes=False, subject=lambda args: args.account or "the usual endpoint")
async def list_models(kernel: Kernel, caller: Caller, args: ListModels) -> Finish:
    chosen = partial(_settings, caller=caller, args=args)
    settings = await (kernel.db.write(chosen) if args.unsaved else kernel.db.read(chosen))
    try:
        endpoint = replace(remote_endpoint(settings, needs_model=False), timeout_seconds=_ASKING_SECONDS)
        fetch = partial(kernel.service(ModelClient).fetch, endpoint, address_check(settings))
        offered = sorted(await listing.offered(endpoint, fetch), key=lambda each: each.name)[:_MOST_MODELS]
    except ModelError as error:
        remedy = Remedy(error.advice, error.plain_advice) if error.advice else None
        raise Unavailable(error.cause, {"reason": error.kind}, remedy=remedy) from error
    in_table = await kernel.service(PriceBook).of_many(endpoint, [each.name for each in offered])
    models = [
        _info(listed, with_best_known(facts, listed, endpoint, settings).at(kernel.clock.now_ms()))
        for listed, facts in zip(offered, in_table, strict=True)
    ]
    return lambda ctx: ModelsResult(endpoint.base_url, endpoint.model or None, models)


def _info(listed: Listed, facts: ModelFacts) -> ModelInfo:
    levels = None if listed.levels is None else list(listed.levels)
    usd_in, usd_out = (facts.tiers[0].input, facts.tiers[0].output) if facts.tiers else (listed.usd or (None,) * 2)[:2]
    return ModelInfo(
        listed.name, facts.window_tokens, listed.output_tokens, listed.sees_images, levels, usd_in, usd_out
    )
