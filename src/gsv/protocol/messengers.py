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
}
