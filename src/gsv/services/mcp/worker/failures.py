"""The SDK's exceptions, as causes and remedies."""

import re

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, PreRegistrationRequiredError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import URL_ELICITATION_REQUIRED
from pydantic import ValidationError

from gsv.protocol.errors import Invalid, NotFound, TooLarge, Unavailable
from gsv.services.mcp.messages import Failed
from gsv.services.mcp.worker.http import Web

# The protocol asks for 404, but servers that follow the TypeScript SDK's examples answer 400 after a restart.
# The last wording is the SDK's, for a refusal that belongs to no request.
_FORGOTTEN = re.compile(r"no valid session|server not initialized|^Server returned an error response", re.I)
_STATUS_REMEDIES = {401: "Check its headers.", 403: "Check its headers.", 404: "Check its URL.", 405: "Check its URL."}


def innermost(error: BaseException) -> BaseException:
    return innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def explain(request_id: int, raised: Exception, web: Web, connected: bool) -> Failed:
    error = innermost(raised)
    status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else web.post_status or 0

    def failed(message: str, code: int = Unavailable.code, broken: bool = True, **traits: bool) -> Failed:
        return Failed(request_id, code, message, broken, started=connected, **traits)

    if web.refusal:
        return failed(f"was not reached: {web.refusal.message}", web.refusal.code)
    match error:
        case TooLarge() | Invalid() | NotFound():
            return failed(error.message, error.code, broken=False)
        case AuthorizationRequiredError():
            wanted = error.challenge.scopes if error.challenge and error.challenge.insufficient_scope else ()
            scopes = "".join(f" --scope {scope}" for scope in wanted)
            return failed(f"wants a login with{scopes}." if scopes else "wants a login.", needs_login=True)
        case PreRegistrationRequiredError():
            return failed(
                f"needs a registered client. Register one at {error.issuer}, with the redirect URI"
                f" {error.redirect_uri}. Then use `mcp add --replace` with --issuer, --client-id and --client-secret,"
                " and `mcp login` with that URI's --port."
            )
        case OAuthError(reason="insecure_server_url"):
            return failed(
                "wants a login, which plain http would show to the whole network. Add it by an https URL, or through"
                " a tunnel to localhost (`ssh -L`), or give it a key with --header."
            )
        case OAuthError():
            return failed(f"could not log you in: {error}. Try `mcp login` again, or give it a key with --header.")
        case SessionNotFoundError():
            return failed("has forgotten its session.", not_run=True)
        case MCPError() if connected and status == 400 and _FORGOTTEN.search(str(error)):
            return failed("has forgotten its session.", not_run=True)
        case MCPError() if error.code == URL_ELICITATION_REQUIRED and isinstance(error.data, dict):
            pages = "; ".join(
                f"{each.get('url')} ({each.get('message')})" for each in error.data.get("elicitations", [])
            )
            return failed(f"needs the person to open {pages}. Then call it again.", Invalid.code, broken=False)
        case ValidationError() if connected:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            return failed(f"gave an answer that MCP does not allow ({where}: {fault['msg']}).", broken=False)
        case ConnectionClosedError() if error.__cause__ is None:
            return failed("stopped before it answered.")
        case ConnectionClosedError() | httpx2.RequestError():
            cause = error.__cause__ if isinstance(error, ConnectionClosedError) else error
            return failed(f"could not be reached, or broke off: {str(cause) or type(cause).__name__}.")
        case MCPError() | httpx2.HTTPStatusError() if status > 400:
            return failed(f"answered with HTTP {status}. {_STATUS_REMEDIES.get(status, '')}".rstrip())
        case MCPError() | httpx2.HTTPStatusError() if not connected:
            return failed(f"did not answer as an MCP server does: {error}. Check its URL or command.")
        case MCPError():
            # Some servers say 400 for a session that they have forgotten, so the next call gets a new one.
            return Failed(request_id, Invalid.code, f"refused the request: {error}", status == 400, started=False)
        case OSError():
            return failed(
                f"could not be started: {error.filename}: {error.strerror}. Check its command and its folder."
            )
    return failed(f"failed: {type(error).__name__}: {error}")
