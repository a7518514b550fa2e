"""What Prometheus is told. Each series names the version, so that a new champion can be held against the old."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from gistline_core.serving.service import Reply, Service

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self, service: Service, requests_in_flight: Callable[[], int]) -> None:
        self.registry = kept = CollectorRegistry()
        self.service = service
        ProcessCollector(registry=kept)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"gistline_{name}", about, ["model", *labels], registry=kept)

        self.requests = counter("requests", "Requests", "route", "status")
        self.seconds = Histogram(
            "gistline_request_seconds", "Latency", ["model", "route"], registry=kept, buckets=_SECONDS
        )
        self.texts = counter("texts", "Texts answered")
        self.cut_off = counter("cut_off", "Answers that reached the length limit")
        self.unsupported = counter("unsupported", "Answers with a number or name that their source lacks")
        self.corrections = counter("corrections", "Answers that were corrected")
        self.tokens = counter("tokens", "Tokens read and written", "kind")
        self.serving = Gauge("gistline_serving", "1 for the version in use", ["model"], registry=kept)
        Gauge("gistline_requests_in_flight", "Requests being handled", registry=kept).set_function(requests_in_flight)
        Gauge("gistline_queue", "Sequences that wait for the model", registry=kept).set_function(
            service.batcher.__len__
        )

    def count_request(self, model: str, route: str, status: int, seconds: float) -> None:
        self.requests.labels(model, route, status).inc()
        self.seconds.labels(model, route).observe(seconds)

    def count_answers(self, reply: Reply) -> None:
        self.texts.labels(reply.model).inc(len(reply.results))
        self.cut_off.labels(reply.model).inc(sum(result.output.reached_limit for result in reply.results))
        self.unsupported.labels(reply.model).inc(sum(bool(result.finding.unsupported) for result in reply.results))
        self.tokens.labels(reply.model, "read").inc(reply.tokens_read)
        self.tokens.labels(reply.model, "written").inc(reply.tokens_written)

    def current(self) -> CollectorRegistry:
        self.serving.clear()
        self.serving.labels(self.service.served.name).set(1)
        return self.registry
