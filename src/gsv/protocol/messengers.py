"""What differs between messengers for the person who sets one up. The commands and the console both show it."""

from typing import NamedTuple

from gsv.protocol import channels


class Token(NamedTuple):
    label: str
    pattern: str
    looks: str  # for someone who gave something else
    field: str = "token"  # of the syscall


class Platform(NamedTuple):
    library: str  # a module that the messenger's extra installs
    set_bot: type[channels.SetBot]
    unset_bot: type[channels.UnsetBot]
    link: type[channels.Link]
    tokens: tuple[Token, ...]
    steps: tuple[str, ...]
    to_link: str  # what a person does with the bot's address and a code
    upload_mb: int
    manifest: str = ""


_SLACK_MANIFEST = """\
display_information:
  name: gsv
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: gsv
  slash_commands:
    - command: /gsv
      description: Stop the run, or start a new conversation
      usage_hint: stop, new or help
oauth_config:
  scopes:
    bot: ["chat:write", "commands", "files:read", "files:write", "im:history", "im:write"]
settings:
  event_subscriptions:
    bot_events: [message.im]
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
"""

PLATFORMS: dict[channels.Messenger, Platform] = {
    "telegram": Platform(
        "aiogram",
        channels.SetBot,
        channels.UnsetBot,
        channels.Link,
        (
            Token(
                "bot token",
                r"[0-9]{1,18}:[A-Za-z0-9_-]{20,}",
                "@BotFather gives one as digits, a colon and about 35 characters.",
            ),
        ),
        ("In Telegram, send /newbot to @BotFather, and answer its questions.", "Copy the token that it gives you."),
        "Press Start there, or send the bot this code.",
        upload_mb=50,
    ),
    "discord": Platform(
        "discord",
        channels.SetDiscordBot,
        channels.UnsetDiscordBot,
        channels.LinkDiscord,
        (Token("bot token", r"[\w-]{10,}\.[\w-]{4,}\.[\w-]{4,}", "It is on the Bot page, and has two dots in it."),),
        (
            "At https://discord.com/developers/applications, choose New Application.",
            "On its Bot page, choose Reset Token, and copy the token. It needs no privileged intent.",
        ),
        "Add the bot to a server of yours, unless you share one with it. Then send it this code in a direct message.",
        upload_mb=10,
    ),
    "slack": Platform(
        "slack_sdk",
        channels.SetSlackBot,
        channels.UnsetSlackBot,
        channels.LinkSlack,
        (
            Token("bot token", r"xoxb-[A-Za-z0-9-]{10,}", "It is under OAuth & Permissions, and begins with xoxb-."),
            Token("token for the app", r"xapp-[A-Za-z0-9-]{10,}", "It begins with xapp-.", "app_token"),
        ),
        (
            "At https://api.slack.com/apps, choose Create New App, From a manifest, and paste the YAML below.",
            "Under Install App, install it in your workspace, and copy the Bot User OAuth Token.",
            "Under Basic Information, generate an App-Level Token with the scope connections:write, and copy it.",
        ),
        "Send the bot this code in a direct message.",
        upload_mb=50,
        manifest=_SLACK_MANIFEST,
    ),
}
