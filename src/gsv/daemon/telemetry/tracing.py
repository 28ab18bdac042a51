"""Turns traces on if the standard variables name a collector. Otherwise nothing is imported, and nothing listens."""

import asyncio
import logging
import os
import threading

from gsv.kernel.events import Events
from gsv.protocol.remedies import how_to_add

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 3  # a collector that is down must not keep the kernel from stopping


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _otlp_setting(name: str) -> str:
    return _setting(f"EXPORTER_OTLP_TRACES_{name}") or _setting(f"EXPORTER_OTLP_{name}")


class Tracing:
    def __init__(self, events: Events) -> None:
        exporter = _setting("TRACES_EXPORTER")
        is_off = _setting("SDK_DISABLED") == "true" or exporter == "none"
        self.is_wanted = not is_off and bool(exporter or _otlp_setting("ENDPOINT"))
        self.obstacle = self._start(events, exporter) if self.is_wanted else None
        if self.obstacle:
            log.warning("%s %s", *self.obstacle)

    def _start(self, events: Events, exporter: str) -> tuple[str, str] | None:
        if exporter not in ("", "otlp") or _otlp_setting("PROTOCOL") not in ("", "http/protobuf"):
            return "No traces are sent, since gsv speaks only OTLP over HTTP.", (
                "Set OTEL_TRACES_EXPORTER=otlp and OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and restart the kernel."
            )
        try:
            from gsv.daemon.telemetry import spans

            self._provider = spans.new_provider()
        except ImportError as error:
            return f"No traces are sent without the `traces` extra ({error}).", how_to_add("traces")
        except ValueError as error:
            return f"No traces are sent: {error}.", "Correct that OTEL_* variable, and restart the kernel."
        self._spans = spans.Spans(events, self._provider)
        return None

    async def close(self) -> None:
        if self.is_wanted and not self.obstacle:
            self._spans.end_all()
            flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
            flushing.start()
            await asyncio.to_thread(flushing.join, _FLUSH_SECONDS)
