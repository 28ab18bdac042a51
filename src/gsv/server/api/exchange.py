"""What every request shares: who may send it, how large it may be, and how an error looks."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from aiohttp import web

from gsv.kernel.kernel import Kernel
from gsv.protocol.bodies import gathered
from gsv.protocol.errors import Invalid, SyscallError, Unauthenticated
from gsv.server import origins

log = logging.getLogger(__name__)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def endpoint(kernel: Kernel, handler: Handler) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        try:
            if "Origin" in request.headers:  # only browsers send one
                await origins.require_own_page(kernel, request)
            return await handler(request)
        except SyscallError as error:
            return _error_response(error)
        except ConnectionError:  # the client has gone, so nobody reads this
            return web.Response(status=499)
        except Exception as error:
            log.exception("%s failed", request.path[:100])
            return _error_response(SyscallError(f"gsv failed with {type(error).__name__}. See `gsv kernel logs`."))

    return guarded


def bearer_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip() or not token.isascii():
        raise Unauthenticated("Send a token, in the header `Authorization: Bearer TOKEN`.")
    return token.strip()


async def read_body(request: web.Request, max_bytes: int) -> bytes:
    refusal = f"The body may have {max_bytes} bytes, so nothing was stored. Send less."
    try:
        return await gathered(request.content.iter_any(), max_bytes, refusal)
    except web.RequestPayloadError as error:
        raise Invalid("The body is cut short or wrongly encoded. Check its Content-Encoding.") from error


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def error_body(error: SyscallError) -> dict[str, Any]:
    """Shapes the error as OpenAI does. `details` may give its `code`."""
    kind = _TYPES.get(error.code, "server_error" if error.code >= 500 else "invalid_request_error")
    code = (error.details or {}).get("code", "invalid_api_key" if error.code == 401 else None)
    return {"error": {"message": error.message, "type": kind, "param": None, "code": code}}


def _error_response(error: SyscallError) -> web.Response:
    response = json_response(error_body(error), error.code)
    response.headers["X-Should-Retry"] = "false"  # OpenAI's clients would have the agent do the work again
    if error.code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if seconds := (error.details or {}).get("retryAfterSeconds"):
        response.headers["Retry-After"] = str(seconds)
    return response
