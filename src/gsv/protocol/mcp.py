"""Syscalls for MCP servers. A server's id is its name, which is its owner's alone."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field, json

from gsv.protocol.calls import Arguments, Call, Label, Record, Result
from gsv.protocol.net import Headers, TimeoutMs, Url

ServerState = Literal["running", "idle", "needs-login"]
CallKind = Literal["tool", "resource", "prompt", "completion", "answer", "decline"]
TransportType = Literal["auto", "streamable-http", "sse"]


class Transport(Arguments):
    type: TransportType = "auto"
    headers: Headers = {}


class OAuthClient(Arguments):
    """The credentials for a service that does not register clients by itself."""

    issuer: Url
    client_id: str
    client_secret: str | None = None


class ServerInfo(Record):
    server_id: str
    transport: Literal["stdio", "http"]
    address: str  # the program's name, or the URL's origin: the rest may hold a secret
    state: ServerState
    tools: int | None  # when they were last listed


class ServerResult(Result):
    server: ServerInfo


class Add(Call[ServerResult]):
    """Connect to a server, and store it if it answers or wants a login. `command` is for administrators."""

    syscall = "sys.mcp.add"
    name: Label
    url: Url | None = None
    transport: Transport = field(default_factory=Transport)
    oauth_client: OAuthClient | None = None
    command: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    replace: bool = False
    timeout_ms: TimeoutMs | None = None  # also for each later call
    roots: list[str] = []  # folders of the kernel's host that a command is told to work in, by absolute path


class ServersResult(Result):
    servers: list[ServerInfo]


class List(Call[ServersResult]):
    """List the owner's servers. It starts none."""

    syscall = "sys.mcp.list"


class Refresh(Call[ServerResult]):
    """Restart a server, and list its tools again."""

    syscall = "sys.mcp.refresh"
    server_id: Label


class Remove(Call[Result]):
    """Stop a server, and forget it with its secrets and the grants for its tools."""

    syscall = "sys.mcp.remove"
    server_id: Label


class Tool(Record):
    name: str
    description: str = ""
    input_schema: dict[str, Any] = {}
    output_schema: dict[str, Any] | None = None
    annotations: dict[str, Any] | None = None


class ToolsResult(Result):
    tools: list[Tool]


class Tools(Call[ToolsResult]):
    """Ask a server for its tools and their schemas."""

    syscall = "sys.mcp.tools"
    server_id: Label


class PromptArgument(Record):
    name: str
    description: str = ""
    required: bool = False


class Offer(Record, omit_defaults=True):
    """A resource or a prompt."""

    name: str
    description: str = ""
    uri: str = ""  # of a resource; it may be a template
    mime_type: str = ""
    arguments: list[PromptArgument] = []


class OffersResult(Result):
    offers: list[Offer]


class Offers(Call[OffersResult]):
    """Ask a server for its resources or its prompts."""

    syscall = "sys.mcp.offers"
    server_id: Label
    kind: Literal["resource", "prompt"]


class LogMessage(Record):
    at: int
    level: str
    text: str


class LogsResult(Result):
    messages: list[LogMessage]


class Logs(Call[LogsResult]):
    """The newest log messages that a server has sent since it started. It starts none."""

    syscall = "sys.mcp.logs"
    server_id: Label


class Completion(Arguments):
    """The `arguments` of a call of the kind `completion`."""

    of: str  # a prompt's name, or a resource's URI template
    argument: str
    begun: str = ""
    others: dict[str, str] = {}


class Sampling(Record):
    """A server's request to the person's model. With the question's `message`, it is all that the model gets."""

    system: str
    max_tokens: int


class Question(Record, omit_defaults=True):
    """What a server asks in the middle of a call, which waits for the answer."""

    id: str
    message: str
    schema: dict[str, Any] | None = None  # of the answer
    url: str | None = None  # instead, a page for the person to open
    server_id: str = ""
    sampling: Sampling | None = None  # instead, the model is to answer

    @property
    def for_model(self) -> str:
        assert self.sampling
        return f"Most tokens: {self.sampling.max_tokens}\nInstructions: {self.sampling.system}\nMessage: {self.message}"

    @property
    def text(self) -> str:
        command = f"mcp answer {self.server_id} {self.id}"
        if self.sampling:
            return (
                f"The call waits, since {self.server_id} wants the person's model to answer this, at their cost:\n"
                f"{self.for_model}\nAllow it with `{command}`, or add --decline."
            )
        how = (
            f"The person must open {self.url} themselves. Then go on with `{command}`"
            if self.url
            else f"The answer's schema: {json.encode(self.schema).decode()}\nGive it with `{command} JSON`"
        )
        return f"The call waits, since {self.server_id} asks the person: {self.message}\n{how}, or add --decline."


def encoded_data(part: dict[str, Any]) -> str | None:
    """Returns the base64 of an image, a recording or a binary resource."""
    data: str | None = part.get("data") or part.get("resource", {}).get("blob")
    return data


def _words(part: dict[str, Any]) -> str:
    inner = part.get("resource", part)
    if "text" in inner:
        return str(inner["text"])
    if part["type"] == "resource_link":
        return f"[link: {part['uri']} ({part['name']}). `mcp read` gets it.]"
    kind = inner.get("mimeType", part["type"])
    if "path" in part:
        return f"[{kind}, saved as {part['path']}]"
    return f"[{kind}, not shown. {part.get('whyNotSaved', 'Add --output FILE to save it.')}]"


class CallResult(Result):
    content: list[dict[str, Any]] = []
    structured_content: Any = None
    is_error: bool = False
    question: Question | None = None

    @property
    def text(self) -> str:
        if self.question:
            return self.question.text
        if not self.content and self.structured_content is not None:
            return json.encode(self.structured_content).decode()
        return "\n".join(map(_words, self.content))


class CallTool(Call[CallResult]):
    """Call a tool, at most once. A server that hangs or dies gives an error, and is restarted on its next use.

    Other kinds read the resource at `arguments.uri` (with the name `watch`, once it changes within `timeoutMs`), get
    a prompt, suggest values for `arguments.argument` of `arguments.of`, or answer or decline the question with that id.
    """

    syscall = "sys.mcp.call"
    server_id: Label
    name: Label
    arguments: dict[str, Any] = {}
    timeout_ms: TimeoutMs | None = None  # of silence: it begins again when the tool reports progress
    kind: CallKind = "tool"
    save: bool = False  # binary parts are also saved under ~/attachments, and get a `path`


class LoginResult(Result):
    url: str


class Login(Call[LoginResult]):
    """Begin an OAuth login, and give the URL to open. The path of `redirectUri` must hold `{issuer_hash}`."""

    syscall = "sys.mcp.login"
    server_id: Label
    redirect_uri: Url
    scopes: Annotated[list[str], Meta(max_length=100)] = []


class FinishLogin(Call[ServerResult]):
    """End a login with the URL that the browser was sent to."""

    syscall = "sys.mcp.login.finish"
    server_id: Label
    callback_url: Url
