"""Syscalls for the outside channels that a person's notices go to: chats on messengers, and webhooks."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Label, Record, Result

BOT_API = "https://api.telegram.org"
NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,39}\Z"

Messenger = Literal["telegram", "discord", "slack"]
ChannelKind = Literal[Messenger, "webhook"]
Name = Annotated[str, Meta(pattern=NAME_PATTERN)]
_Text = Annotated[str, Meta(max_length=4000)]


class ChannelInfo(Record):
    id: str
    name: str
    kind: ChannelKind
    to: str  # a chat's person, or a URL without its path
    waiting: int
    given_up: int
    retry_at: int | None
    error: str | None


class BotInfo(Record):
    username: str
    error: str | None  # why it cannot fetch messages
    messenger: Messenger = "telegram"


class ChannelsResult(Result):
    channels: list[ChannelInfo]
    bot: BotInfo | None  # Telegram's
    bots: list[BotInfo] = []


class List(Call[ChannelsResult]):
    """List the caller's channels with what waits for each, and describe the bots."""

    syscall = "channel.list"


class AddWebhook(Call[ChannelsResult]):
    """Post every new notice to a URL, such as an ntfy topic. The URL and `bearer` cannot be read back."""

    syscall = "channel.webhook.add"
    name: Name
    url: _Text
    bearer: _Text | None = None


class Remove(Call[Result]):
    """Remove a webhook or unlink a chat, and drop what waits for it."""

    syscall = "channel.remove"
    name: Label


class Retry(Call[ChannelsResult]):
    """Send now what waits for a channel, and what was given up."""

    syscall = "channel.retry"
    name: Label


class Probe(Call[Result]):
    """Send a test message to a channel at once. It fails with the reason if the message is not taken."""

    syscall = "channel.test"
    name: Label


class BotResult(Result):
    username: str


class SetBot(Call[BotResult]):
    """Check a Telegram bot's token, and serve everyone with that bot. The token cannot be read back."""

    syscall = "channel.telegram.set"
    messenger: ClassVar[Messenger] = "telegram"
    token: _Text
    endpoint: _Text = BOT_API


class ProbeBot(Call[BotResult]):
    """Check that a messenger can be reached, and still takes its bot's token."""

    syscall = "channel.bot.test"
    messenger: Messenger


class UnsetBot(Call[Result]):
    """Forget the Telegram bot, and unlink every chat."""

    syscall = "channel.telegram.unset"
    messenger: ClassVar[Messenger] = "telegram"


class LinkResult(Result):
    code: str
    bot: str
    url: str  # leads to the bot; on Telegram it also sends the code
    expires_at: int


class Link(Call[LinkResult]):
    """Make a one-time code. The private Telegram chat that sends it to the bot then acts as the caller."""

    syscall = "channel.telegram.link"
    messenger: ClassVar[Messenger] = "telegram"


class SetDiscordBot(SetBot):
    """Check a Discord bot, and serve everyone with it. No token can be read back."""

    syscall = "channel.discord.set"
    messenger: ClassVar[Messenger] = "discord"
    endpoint: _Text = "https://discord.com/api/v10"


class UnsetDiscordBot(UnsetBot):
    """Forget the Discord bot, and unlink every chat."""

    syscall = "channel.discord.unset"
    messenger: ClassVar[Messenger] = "discord"


class LinkDiscord(Link):
    """Make a one-time code. Whoever sends it to the Discord bot in a direct message then acts as the caller."""

    syscall = "channel.discord.link"
    messenger: ClassVar[Messenger] = "discord"


class SetSlackBot(SetBot):
    """Check a Slack bot, and serve everyone with it. No token can be read back."""

    syscall = "channel.slack.set"
    messenger: ClassVar[Messenger] = "slack"
    endpoint: _Text = "https://slack.com/api"
    app_token: _Text = ""  # opens the connection in Socket Mode


class UnsetSlackBot(UnsetBot):
    """Forget the Slack bot, and unlink every chat."""

    syscall = "channel.slack.unset"
    messenger: ClassVar[Messenger] = "slack"


class LinkSlack(Link):
    """Make a one-time code. Whoever sends it to the Slack bot in a direct message then acts as the caller."""

    syscall = "channel.slack.link"
    messenger: ClassVar[Messenger] = "slack"
