"""What a day's limits are, and whether they have room for a charge."""

import math

from msgspec import Struct
from msgspec.structs import replace

from gsv.kernel.accounts import Account
from gsv.kernel.budget.prices import NANO, ModelFacts
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import Usage
from gsv.protocol.remedies import Place, Problem, Remedy

BACKGROUND_SHARE = 0.8  # of a person's budget; the rest is kept for what they ask for themselves
_STAND_IN_NANO_USD = 500  # for a token with no price: the rate at which the two default limits are equal


class Charge(Struct, frozen=True):
    nano_usd: int
    tokens: int  # only where there is no price
    priced_tokens: int = 0

    @classmethod
    def of(cls, facts: ModelFacts, usage: Usage, reported_usd: float | None = None) -> "Charge":
        """What the provider reports beats the price list. A report of nothing does not make a model free."""
        if facts.is_exempt:
            return FREE
        cost, tokens = facts.nano_usd(usage), usage.input_tokens + usage.output_tokens
        if reported_usd is not None and (reported_usd or cost is not None):
            cost = round(reported_usd * NANO)
        return cls(0, tokens) if cost is None else cls(cost, 0, tokens)

    def __add__(self, other: "Charge") -> "Charge":
        return Charge(
            self.nano_usd + other.nano_usd, self.tokens + other.tokens, self.priced_tokens + other.priced_tokens
        )

    def __sub__(self, other: "Charge") -> "Charge":
        return self + Charge(-other.nano_usd, -other.tokens, -other.priced_tokens)


FREE = Charge(0, 0)


class Budget(Struct, frozen=True, omit_defaults=True):
    """A limit that someone set binds whatever the model. A default one counts only its own kind of model."""

    payer: str  # account:UID, or the id of a process or a schedule
    name: str  # for people
    usd: float | None
    tokens: float | None
    remedy: str = ""
    usd_is_default: bool = False
    tokens_are_default: bool = False
    share: float = 1  # of the limits, up to which this work may fill them

    @property
    def is_limited(self) -> bool:
        return self.usd is not None or self.tokens is not None

    def for_background(self) -> "Budget":
        return replace(self, share=BACKGROUND_SHARE)

    def counted_tokens(self, charge: Charge) -> int:
        return charge.tokens if self.tokens_are_default else charge.tokens + charge.priced_tokens

    def fullness(self, used: Charge) -> float:
        """Returns the used fraction of the fuller limit. From 1 on, it is spent."""
        pairs = ((self._counted_nano_usd(used) / NANO, self.usd), (self.counted_tokens(used), self.tokens))
        shares = (
            spent / (limit * self.share) if limit else math.inf for spent, limit in pairs if spent and limit is not None
        )
        return max(shares, default=0)

    def shortfall(self, used: Charge, needed: Charge) -> Problem | None:
        """Returns why there is no room, if there is none."""
        tokens = self.counted_tokens(used + needed)
        # A model with no price may cost anything, so it too must wait once the dollars are gone.
        may_cost = needed.nano_usd or needed.tokens
        nano_usd = self._counted_nano_usd(used) + max(self._counted_nano_usd(needed), 1)
        if may_cost and self.usd is not None and nano_usd > self.usd * self.share * NANO:
            state, key = f"${self._counted_nano_usd(used) / NANO:.4f} of ${self.usd:g} is used", "daily_usd"
            if (used + needed).tokens and not self.usd_is_default:
                state += f", counting ${_STAND_IN_NANO_USD / 1000:.2f} for a million tokens with no known price"
        elif self.tokens is not None and self._takes_tokens(needed) and tokens > self.tokens * self.share:
            state, key = f"{self.counted_tokens(used)} of {self.tokens:.0f} tokens are used", "daily_tokens"
            if self.tokens_are_default:
                state += " (the price is unknown)"
        else:
            return None
        if self.share < 1:
            state += f", and background work leaves the last {1 - self.share:.0%} for chat"
        place: Place | None = "limits" if self.payer.startswith("account:") else None
        return Problem(
            f"The daily budget of {self.name} has no room for another model call: {state}.",
            Remedy(
                f"Wait until tomorrow{self.remedy.format(key=key)}.", "Wait until tomorrow, or have it raised.", place
            ),
        )

    def _takes_tokens(self, needed: Charge) -> bool:
        return bool(needed.tokens) or not self.tokens_are_default

    def _counted_nano_usd(self, charge: Charge) -> int:
        return charge.nano_usd if self.usd_is_default else charge.nano_usd + charge.tokens * _STAND_IN_NANO_USD


def account_budget(tx: Tx, account: Account) -> Budget:
    """A person's budget is always limited. An agent's counts always, but limits only where it is set for that agent."""
    settings = Settings(tx, account)
    usd, tokens = (
        settings[key] if (account.kind == "human" or settings.own(key)) and settings[key] < math.inf else None
        for key in (keys.DAILY_USD, keys.DAILY_TOKENS)
    )
    return Budget(
        payer_of(account.uid),
        account.username,
        usd,
        tokens,
        f", or raise users/{account.uid}/ai/budget/{{key}}",
        usd_is_default=not settings.setting(keys.DAILY_USD),
        tokens_are_default=tokens is None or not settings.setting(keys.DAILY_TOKENS),
    )


def payer_of(uid: int) -> str:
    return f"account:{uid}"
