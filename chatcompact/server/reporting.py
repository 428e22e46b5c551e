"""Report each request: one log line with no chat text, Prometheus metrics, and usage for `stats`."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily

from chatcompact.errors import CacheError
from chatcompact.providers.usage import Usage
from chatcompact.server.callers import Compactors
from chatcompact.server.faults import FAULTS
from chatcompact.server.rewriting import Rewritten
from chatcompact.store.usage import add_usage, usage_counts

_HUNG_UP = 499  # As nginx logs it.

_UPSTREAM_BUCKETS_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)

_log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Exchange:
    """What is known of a request, filled in as it goes."""

    route: str
    status: int = _HUNG_UP
    remark: str = ""
    rewritten: Rewritten | None = None
    compaction_seconds: float = 0
    upstream_seconds: float | None = None  # Until the provider's headers.
    usage: Usage | None = None  # None unless the provider took the request on.
    from_reply_cache: bool = False


class Reporter:
    def __init__(self, compactors: Compactors) -> None:
        self._compactors = compactors
        self._writer = ThreadPoolExecutor(1, "chatcompact-usage")  # So that no reply waits for the store.
        self.registry = registry = CollectorRegistry()

        def counter(name: str, text: str, label: str = "", *values: str) -> Counter:
            made = Counter(f"chatcompact_{name}", text, [label] if label else [], registry=registry)
            for value in values:  # An alert cannot see the first rise of a series that did not start at zero.
                made.labels(value)
            return made

        self._requests = counter("requests", "Requests, by the status that the client got.", "status", "200", "502")
        self._tokens = counter("history_tokens", "Tokens of history, by our count.", "stage", "received", "sent")
        self._usage = counter("provider_tokens", "Tokens that the provider reported.", "kind", "hit", "miss", "output")
        self._warnings = counter("warnings", "Requests that showed a fault in the client's set-up.", "kind", *FAULTS)
        self._fallbacks = counter("fallbacks", "Requests for which compaction failed.")
        self._reply_hits = counter("reply_cache_hits", "Requests answered from the reply cache.")
        self._compaction = Histogram("chatcompact_compaction_seconds", "Time spent compacting.", registry=registry)
        self._upstream = Histogram(
            "chatcompact_upstream_seconds",
            "Time until the provider's headers.",
            buckets=_UPSTREAM_BUCKETS_SECONDS,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = CounterMetricFamily("chatcompact_summaries", "Summaries asked of a model.", labels=["outcome"])
        for outcome, count in self._compactors.outcomes.items():
            family.add_metric([outcome], count)
        yield family

    def report(self, exchange: Exchange, seconds: float) -> None:
        _log.info("%s %d in %.2f s%s", exchange.route, exchange.status, seconds, "".join(_details(exchange)))
        self._requests.labels(str(exchange.status)).inc()
        self._reply_hits.inc(exchange.from_reply_cache)
        if exchange.upstream_seconds is not None:
            self._upstream.observe(exchange.upstream_seconds)
        rewritten, usage = exchange.rewritten, exchange.usage
        if rewritten:
            self._compaction.observe(exchange.compaction_seconds)
            self._fallbacks.inc(rewritten.fell_back)
            self._tokens.labels("received").inc(rewritten.prompt.chat_tokens)
            self._tokens.labels("sent").inc(rewritten.prompt.tokens)
            for fault in rewritten.faults:
                self._warnings.labels(fault).inc()
            if usage:
                self._count(usage)
                saved_tokens = rewritten.prompt.chat_tokens - rewritten.prompt.tokens
                self._writer.submit(self._store_usage, rewritten.model, usage, saved_tokens)

    def close(self) -> None:
        self._writer.shutdown()

    def _count(self, usage: Usage) -> None:
        self._usage.labels("output").inc(usage.output_tokens or 0)
        if usage.input_tokens is not None and usage.cached_tokens is not None:  # Unknown is not a miss.
            self._usage.labels("hit").inc(usage.cached_tokens)
            self._usage.labels("miss").inc(max(0, usage.input_tokens - usage.cached_tokens))

    def _store_usage(self, model: str, usage: Usage, saved_tokens: int) -> None:
        counts = {f"chat_{name}": count for name, count in {"requests": 1, **usage_counts([usage])}.items()}
        try:
            add_usage(self._compactors.shared.store, model, counts)
            if saved_tokens:
                add_usage(self._compactors.shared.store, "", {"saved_tokens": saved_tokens})
        except CacheError as error:
            _log.warning("usage was not recorded: %s", error)


def _details(exchange: Exchange) -> Iterator[str]:
    rewritten, usage = exchange.rewritten, exchange.usage
    if rewritten:
        prompt = rewritten.prompt
        size = "as a fallback" if rewritten.fell_back else f"from {prompt.chat_tokens:,}"
        yield f"; {rewritten.model}; {prompt.tokens:,} tokens of history {size} ({exchange.compaction_seconds:.3f} s)"
    if usage:
        counts = {"in": usage.input_tokens, "cached": usage.cached_tokens, "out": usage.output_tokens}
        known = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None)
        yield f"; the provider reports {known or 'no usage'}"
    if exchange.from_reply_cache:
        yield "; from the reply cache"
    if exchange.remark:
        yield f"; {exchange.remark}"
