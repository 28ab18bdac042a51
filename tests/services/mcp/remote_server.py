"""MCP servers on the SDK, as several endpoints on a free port."""

import secrets
import socket
import time
from contextlib import AsyncExitStack

import anyio
import uvicorn
from mcp.server.auth import provider
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthToken
from starlette.responses import Response


def build(**options):
    server = MCPServer("sample", log_level="ERROR", **options)

    @server.tool()
    def header(name: str, ctx: Context) -> str:
        return ctx.request_context.request.headers[name]

    @server.resource("note://today")
    def today() -> str:
        return "Rain"

    @server.tool()
    async def revise(ctx: Context) -> str:
        await ctx.info(f"Revised for {ctx.request_context.request.headers['authorization']}")
        await ctx.notify_resource_updated("note://today")
        return "done"

    return server


class Logins:
    """Lets everyone in. An access token works until `/expire` is requested, and a refresh token once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        asked = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **asked
        )
        return provider.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        access, refresh = f"zebra-{secrets.token_hex()}", secrets.token_hex()
        self.access[access] = provider.AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = provider.RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        return await self.exchange_authorization_code(client, None)

    async def load_access_token(self, token):
        return self.access.get(token)


async def serve_http():
    listener = socket.create_server(("127.0.0.1", 0))
    base, logins = f"http://127.0.0.1:{listener.getsockname()[1]}", Logins()
    registration = ClientRegistrationOptions(enabled=True)
    auth = AuthSettings(issuer_url=base, resource_server_url=f"{base}/oauth", client_registration_options=registration)
    plain, guarded = build(), build(auth=auth, auth_server_provider=logins)
    apps = {"mcp": plain.streamable_http_app(), **dict.fromkeys(("sse", "messages"), build().sse_app())}
    with_login = guarded.streamable_http_app(streamable_http_path="/oauth")

    async def app(scope, receive, send):
        first = scope["path"].split("/")[1]
        if first in ("expire", "revoke"):
            logins.access.clear()
            if first == "revoke":
                logins.refresh.clear()
            return await Response()(scope, receive, send)
        return await apps.get(first, with_login)(scope, receive, send)

    async with AsyncExitStack() as stack:
        for server in (plain, guarded):
            await stack.enter_async_context(server.session_manager.run())
        print(base, flush=True)
        config = uvicorn.Config(app, log_level="critical", lifespan="off", interface="asgi3")
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    anyio.run(serve_http)
