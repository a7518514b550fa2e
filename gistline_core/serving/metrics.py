"""The server's Prometheus metrics. They are labelled by version, so a new champion can be compared with the old."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from gistline_core.serving.intake import Intake
from gistline_core.serving.results import Reply
from gistline_core.serving.service import Service

_LATENCY_BUCKETS_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    """The Prometheus counters and gauges of one service, in a registry of their own."""

    def __init__(self, service: Service, intake: Intake) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        ProcessCollector(registry=registry)

        def counter(name: str, description: str, *labels: str) -> Counter:
            """A new counter `gistline_NAME`, labelled by the model and by these labels."""
            return Counter(f"gistline_{name}", description, ["model", *labels], registry=registry)

        self.requests = counter("requests", "Requests", "route", "status")
        self.seconds = Histogram(
            "gistline_request_seconds",
            "Latency",
            ["model", "route"],
            registry=registry,
            buckets=_LATENCY_BUCKETS_SECONDS,
        )
        self.texts = counter("texts", "Texts that the model read")
        self.cut_off = counter("cut_off", "Answers that reached the length limit")
        self.unsupported = counter("unsupported", "Answers with a number or name that their source lacks")
        self.withheld = counter("withheld", "Answers of the model that the guard withheld")
        self.answered_by_fallback = counter(
            "answered_by_fallback", "Withheld answers in whose place the fallback answered"
        )
        self.fallback_failures = counter("fallback_failures", "Texts to which the fallback gave no answer", "cause")
        self.corrections = counter("corrections", "Answers that were corrected")
        self.tokens = counter("tokens", "Tokens read and written", "kind")
        self.serving = Gauge("gistline_serving", "1 for the version in use", ["model"], registry=registry)

        in_flight = Gauge("gistline_requests_in_flight", "Requests being handled", registry=registry)
        in_flight.set_function(lambda: len(intake.body_sizes))
        queue = Gauge("gistline_queue", "Sequences that wait for the model or a judge", registry=registry)
        queue.set_function(lambda: len(service.batcher))
        waiting = Gauge("gistline_fallback_waiting", "Requests that wait for the fallback", registry=registry)
        waiting.set_function(lambda: service.fallback.waiting if service.fallback else 0)

    def count_request(self, model: str, route: str, status: int, seconds: float) -> None:
        """Counts one finished request, and records its latency."""
        self.requests.labels(model, route, status).inc()
        self.seconds.labels(model, route).observe(seconds)

    def count_answers(self, reply: Reply) -> None:
        """Counts a reply's texts and tokens, the faults of the model's answers, and what became of the others."""
        results = reply.results
        own = [result for result in results if not result.output.withheld]
        self.texts.labels(reply.model).inc(len(results))
        self.cut_off.labels(reply.model).inc(sum(result.output.reached_limit for result in own))
        self.unsupported.labels(reply.model).inc(sum(bool(result.finding.unsupported) for result in own))
        self.withheld.labels(reply.model).inc(len(results) - len(own))
        self.answered_by_fallback.labels(reply.model).inc(sum(result.answered_by == "fallback" for result in results))
        for result in results:
            if result.fallback and result.fallback.failure:
                self.fallback_failures.labels(reply.model, result.fallback.failure).inc()
        self.tokens.labels(reply.model, "read").inc(reply.tokens_read)
        self.tokens.labels(reply.model, "written").inc(reply.tokens_written)

    def registry_for(self, model: str) -> CollectorRegistry:
        """The Prometheus registry, with the `gistline_serving` gauge set to this model, which is the one in use."""
        self.serving.clear()
        self.serving.labels(model).set(1)
        return self.registry
