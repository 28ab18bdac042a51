"""The config keys of web access."""

from gsv.kernel.config import keys, values
from gsv.protocol.fs import MAX_FILE_BYTES

ENABLED = keys.KEYS["shell/network_enabled"]
MAX_BYTES = keys.declare(
    "net/max_bytes", values.whole(1, MAX_FILE_BYTES), str(16 * 2**20), "The largest web body, once decompressed."
)
TIMEOUT = keys.declare(
    "net/timeout_ms", values.whole(1, 600_000), "30000", "For a web request that sets none, redirects included."
)
SEARCH_PROVIDER = keys.declare(
    "net/search/provider", values.one_of("searxng", "brave"), None, "For `websearch`: `searxng` or `brave`."
)
SEARCH_ENDPOINT = keys.declare(
    "net/search/endpoint", values.url, None, "The search service's URL. Brave has a default."
)
SEARCH_API_KEY = keys.declare("net/search/api_key", values.line, None, "Brave's key.")
keys.tie(SEARCH_API_KEY, to=(SEARCH_ENDPOINT, SEARCH_PROVIDER))
