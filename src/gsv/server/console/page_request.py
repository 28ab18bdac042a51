"""One request: what the browser sent, the syscalls made for it, and the forms of an answer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date
from functools import partial
from typing import Any, TypeVar, cast
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import msgspec
from aiohttp import web
from yarl import URL

from gsv.kernel.caller import Caller
from gsv.kernel.config.settings import person_zone
from gsv.kernel.gate import Gate
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.sockets import ClientSocket
from gsv.protocol import accounts, notices, oversight, pieces
from gsv.protocol.calls import Call, Result
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.sizes import size_text
from gsv.server import origins
from gsv.server.console import rendering
from gsv.server.console.refusals import in_plain_words

R = TypeVar("R", bound=Result)

PAGE_SIZE = 50


class PageRequest:
    caller: Caller  # unset on a public page, until somebody signs in

    def __init__(self, kernel: Kernel, http: web.Request, site: URL, path_fields: dict[str, str]) -> None:
        self.kernel, self.http, self.site = kernel, http, site
        self._fields = {**http.query, **path_fields}
        self._files: list[web.FileField] = []
        self._posted: list[tuple[str, str]] = []

    @asynccontextmanager
    async def form_read(self, max_bytes: int) -> AsyncIterator[None]:
        try:
            form = await self.http.clone(client_max_size=max_bytes).post() if max_bytes else {}
        except web.HTTPRequestEntityTooLarge as error:
            raise TooLarge(f"That is over the {size_text(max_bytes)} that this form takes. Send less.") from error
        except (ValueError, LookupError) as error:
            raise Invalid("The form was damaged on its way. Send it again.") from error
        for name, value in form.items():
            if isinstance(value, web.FileField):
                self._files.append(value)
            elif isinstance(value, str):
                self._posted.append((name, value))
                self._fields.setdefault(name, value.replace("\r\n", "\n"))  # browsers send every line end as CRLF
        try:
            yield
        finally:
            for field in self._files:
                field.file.close()

    def __getitem__(self, name: str) -> str:
        """Returns a field of the path, the query or the form. A missing one is empty."""
        return self._fields.get(name, "")

    def every(self, name: str) -> list[str]:
        """Returns all the values of a field that the form repeats."""
        return [value for each, value in self._posted if each == name]

    def trimmed(self, name: str) -> str:
        return self[name].strip()

    def number(self, name: str) -> int:
        text = self.trimmed(name) or "0"
        if not text.isdecimal() or len(text) > 15:
            raise Invalid(f"{name} must be a whole number of at most 15 digits.")
        return int(text)

    def day(self, name: str) -> date | None:
        try:
            return date.fromisoformat(self.trimmed(name)) if self.trimmed(name) else None
        except ValueError as error:
            raise Invalid(f"{self[name][:50]!r} is not a date. Write it as 2027-03-14.") from error

    async def uploads(self) -> list[tuple[str, bytes]]:
        as_named = unquote if self["escaped"] else str  # see static/requests.js
        return [(as_named(field.filename), await asyncio.to_thread(field.file.read)) for field in self._files]

    async def call(self, args: Call[R]) -> R:
        """The arguments take the wire's way, because decoding is what validates them."""
        gate = self.kernel.service(Gate)
        try:
            lean, values = pieces.detach(args)
            encoded = msgspec.json.encode(lean)
        except UnicodeError as error:
            raise Invalid("That is not valid UTF-8 text. Type it again.") from error
        try:
            checked = await gate.decode(args.syscall, encoded)
            return cast(R, await gate.call(self.caller, args if values else checked))
        except Invalid as error:
            raise in_plain_words(error) from None

    async def agents(self) -> list[accounts.AccountInfo]:
        """Returns the person's own agents, the personal one first."""
        found = (await self.call(accounts.ListAccounts())).accounts
        own = [each for each in found if each.kind == "agent" and each.owner_uid == self.caller.owner.uid]
        return sorted(own, key=lambda each: each.relation != "personal-agent")

    async def others(self) -> list[accounts.AccountInfo]:
        found = (await self.call(accounts.ListAccounts())).accounts
        return [each for each in found if each.relation == "human" and each.uid]

    async def zone(self) -> ZoneInfo:
        return await self.kernel.db.read(partial(person_zone, person=self.caller.owner))

    async def site_for_others(self) -> URL:
        return await origins.public_site(self.kernel) or self.site

    async def page(self, template: str, /, **values: Any) -> web.Response:
        inbox, asked = await asyncio.gather(self.call(notices.List(limit=1)), self.call(oversight.ListApprovals()))
        frame = {"me": self.caller.account, "admin": self.caller.admin, "here": self.http.path}
        frame["zone"] = (await self.zone()).key
        waiting = max(inbox.unread, len(asked.approvals))  # an approval has a notice too, which may have been read
        response = await rendering.response(template, frame | {"waiting": waiting} | values)
        ClientSocket.of(self.http).hold_answer(response.content_length or 0)
        return response


def done(say: str = "", *, go: str = "", **more: object) -> web.Response:
    """Tells static/forms.js to `say` a text, `go` to a page, put `html` in the form's output, or set its `fields`."""
    return web.Response(body=msgspec.json.encode({"say": say, "go": go, **more}), content_type="application/json")


async def shown(template: str, /, **values: Any) -> web.Response:
    """Returns an answer that stays under its form."""
    return done(html=await rendering.render(template, values))


async def revealed(template: str, /, **values: Any) -> web.Response:
    """Shows a new secret in place of a dialog's fields, so that the form cannot be sent twice."""
    return done(html=await rendering.render(template, values), once=True)
