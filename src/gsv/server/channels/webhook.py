"""Posts a message to a URL as ntfy expects it: the text as the body, and the rest in headers."""

import asyncio
from base64 import b64encode

from yarl import URL

from gsv.base.commands.give import how_to_save
from gsv.kernel.addresses import reachable_addresses, web_url
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.protocol.errors import Forbidden, TooLarge, Unavailable
from gsv.services.deliveries.interface import Channel, Message, NotTaken
from gsv.services.net.exchange import Incoming, Outgoing, exchange

_BODY_BYTES = 3900  # beyond 4096, ntfy makes an attachment of it
_TITLE_CHARS = 200
_ANSWER_BYTES = 2**20
_TIMEOUT_SECONDS = 20
_WORTH_A_RETRY = (408, 425, 429)


async def permitted_addresses(kernel: Kernel, url: URL, by_admin: bool) -> list[str] | None:
    """Returns None if any address is permitted."""
    if by_admin:
        return None
    return await reachable_addresses(url, await kernel.db.read(lambda tx: Settings(tx)[keys.ALLOW_PRIVATE]))


class WebhookSender:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    async def split(self, message: Message) -> list[Message]:
        return [message]

    async def send(self, channel: Channel, part: Message) -> None:
        url = web_url(channel.address)
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                addresses = await permitted_addresses(self._kernel, url, channel.by_admin)
                request = Outgoing("POST", url, _headers(channel, part), _body(part))
                answer = await exchange(request, addresses, _ANSWER_BYTES)
        except TimeoutError:
            raise NotTaken(f"{url.host} did not answer within {_TIMEOUT_SECONDS} s.") from None
        except TooLarge:
            raise NotTaken(f"{url.host} answered with more than 1 MiB. Check the URL.", is_final=True) from None
        except (Forbidden, Unavailable) as error:
            raise NotTaken(error.message, is_final=isinstance(error, Forbidden)) from None
        if not 200 <= answer.status < 300:
            raise _refusal(url, answer)


def _headers(channel: Channel, message: Message) -> dict[str, str]:
    wanted = {
        "Content-Type": "text/plain; charset=utf-8",
        "Title": _header_text(message.title[:_TITLE_CHARS]),
        "Tags": message.kind,
        "Priority": "high" if message.kind in ("approval", "failure") else None,
        "Idempotency-Key": message.notice_id and f"{channel.id}-{message.notice_id}",
        "Authorization": channel.bearer and f"Bearer {channel.bearer}",
    }
    return {name: value for name, value in wanted.items() if value}


def _header_text(text: str) -> str:
    """Encodes the text as one RFC 2047 word, unless it is plain."""
    line = " ".join(text.split())
    if line.isascii() and line.isprintable() and "=?" not in line:
        return line
    return f"=?UTF-8?B?{b64encode(line.encode()).decode()}?="


def _body(message: Message) -> bytes:
    text = "\n".join(filter(None, (message.text, *map(how_to_save, message.files))))
    if len(body := text.encode()) <= _BODY_BYTES:
        return body
    beginning = body[:_BODY_BYTES].decode(errors="ignore")  # the cut may fall inside a character
    return f"{beginning}…\n(`gsv inbox read {message.notice_id}` has the rest.)".encode()


def _refusal(url: URL, answer: Incoming) -> NotTaken:
    """It never quotes the answer, which may repeat the URL or the token."""
    said = f"{url.host} answered {answer.status}."
    if answer.status >= 500 or answer.status in _WORTH_A_RETRY:
        asked = next((value for name, value in answer.headers if name.lower() == "retry-after"), "")
        return NotTaken(said, wait_seconds=int(asked) if asked.isdecimal() and len(asked) < 10 else 0)
    remedy = "Redirects are not followed, so give the final URL." if answer.status < 400 else "Check the URL and token."
    return NotTaken(f"{said} {remedy}", is_final=True)
