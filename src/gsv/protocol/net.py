"""Syscalls for the web, and for the secrets that requests can carry."""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Record, Result

SecretName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z")]
Url = Annotated[str, Meta(max_length=16_000)]
Headers = Annotated[dict[str, str], Meta(max_length=100)]
TimeoutMs = Annotated[int, Meta(ge=1, le=600_000)]
Redirects = Annotated[int, Meta(ge=0, le=20)]
# When a page that is read as Markdown has its scripts run. "auto" is when it has scripts and next to no text.
Render = Literal["auto", "never", "always", "screenshot"]

PAGE_TYPES = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"
_READING_HEADERS = ("user-agent", "referer", "range", "cache-control", "pragma", "content-type")


class Response(Result):
    bulk = ("text", "data", "screenshot")
    url: str  # after redirects
    status: int
    reason: str
    headers: list[tuple[str, str]]
    text: str | None  # the body, if it is UTF-8
    data: bytes | None  # the body, if it is not
    note: str | None = None  # why a redirect was not followed, or what the page may lack
    screenshot: bytes | None = None  # a PNG

    @property
    def body(self) -> bytes:
        return (self.data or b"") if self.text is None else self.text.encode()

    def header(self, name: str) -> str:
        return next((value for found, value in self.headers if found.lower() == name), "")


class Fetch(Call[Response]):
    """Read a URL. With `markdown`, `text` is the page as Markdown. Anything but a plain read needs `net.send`."""

    syscall = "net.fetch"
    url: Url
    method: Literal["GET", "HEAD"] = "GET"
    headers: Headers = {}
    max_redirects: Redirects = 10
    timeout_ms: TimeoutMs | None = None
    verify: bool = True
    markdown: bool = False
    render: Render = "auto"


class Send(Call[Response]):
    """Make any web request, at most once. Policies and grants judge it as `net.fetch`."""

    syscall = "net.send"
    bulk = ("body",)
    url: Url
    method: Annotated[str, Meta(pattern=r"^[A-Z]{1,20}\Z")] = "POST"
    headers: Headers = {}
    body: bytes | None = None
    secret: SecretName | None = None
    max_redirects: Redirects = 0
    timeout_ms: TimeoutMs | None = None
    verify: bool = True
    markdown: bool = False
    render: Render = "auto"


def is_plain_read(request: Send) -> bool:
    """A plain read has no body, no credentials, and no header that could make it anything more."""
    names = (name.lower() for name in request.headers)
    return (
        request.method in ("GET", "HEAD")
        and request.body is None
        and request.secret is None
        and "@" not in request.url.partition("://")[2].partition("/")[0].partition("?")[0]
        and all(name in _READING_HEADERS or name.startswith(("accept", "if-")) for name in names)
    )


class ConnectResult(Result):
    addresses: list[str]  # those that passed the address rules


class Connect(Call[ConnectResult]):
    """Let a program in the real shell connect to a host. It is judged as sending to that site."""

    syscall = "net.connect"
    host: Annotated[str, Meta(min_length=1, max_length=253)]
    port: Annotated[int, Meta(ge=1, le=65_535)]


class Hit(Record):
    title: str
    url: str
    snippet: str


class SearchResult(Result):
    results: list[Hit]


class Search(Call[SearchResult]):
    """Search the web with the configured service, or DuckDuckGo. It is judged as `net.fetch` of the service's host."""

    syscall = "net.search"
    query: Annotated[str, Meta(min_length=1, max_length=400)]
    limit: Annotated[int, Meta(ge=1, le=20)] = 8


class SecretInfo(Record):
    name: str
    origin: str  # the only scheme, host and port that it is sent to
    header: str | None  # `{}` stands for the value
    query: str | None


class SecretsResult(Result):
    secrets: list[SecretInfo]


class SetSecret(Call[SecretsResult]):
    """Store a secret for one host, replacing any of that name. It goes in a header or in a query parameter."""

    syscall = "net.secret.set"
    name: SecretName
    host: Url
    value: Annotated[str, Meta(max_length=7000)]
    header: str | None = None
    query: Annotated[str, Meta(min_length=1, max_length=100)] | None = None


class ListSecrets(Call[SecretsResult]):
    """List the owner's secrets, without their values."""

    syscall = "net.secret.list"


class RemoveSecret(Call[Result]):
    """Forget a secret."""

    syscall = "net.secret.remove"
    name: SecretName
