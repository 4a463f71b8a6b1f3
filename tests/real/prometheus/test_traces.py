"""Exported traces are decoded by OpenTelemetry's own protobuf package."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

CALLER_SPAN = "00f067aa0ba902b7"
TRACES = [digit * 32 for digit in "1234"]
STAGES = {"claims", "evidence", "intake", "verify", "decide", "audit", "settle"}


def trace_headers(trace):
    return {"traceparent": f"00-{trace}-{CALLER_SPAN}-01", "tracestate": "vendor=1"}


def sent_to(stand_in, path):
    return [request for request in stand_in.requests if request.path == path]


def attributes(item):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in item.attributes}


@pytest.mark.parametrize("mode", ["observe", "block"])
def test_each_request_is_one_trace_with_its_stages_and_evaluations(serve, stand_in, mode):
    with serve("--mode", mode, "--otlp-endpoint", stand_in.url) as sidecar, ThreadPoolExecutor() as pool:
        streams = [True, False, True, False]
        list(pool.map(lambda trace, stream: sidecar.ask(stream=stream, headers=trace_headers(trace)), TRACES, streams))

    bodies = [request.body for request in sent_to(stand_in, "/v1/traces")]
    assert not any(b"Harbor" in body for body in bodies)
    batches = [it for body in bodies for it in ExportTraceServiceRequest.FromString(body).resource_spans]
    assert {attributes(batch.resource)["service.name"] for batch in batches} == {"paidup"}
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    assert {span.trace_id.hex() for span in spans} == set(TRACES)

    for trace in TRACES:
        own = {span.span_id.hex(): span for span in spans if span.trace_id.hex() == trace}
        (root,) = [span for span in own.values() if span.parent_span_id.hex() not in own]
        assert (root.name, root.parent_span_id.hex()) == ("request", CALLER_SPAN)
        assert STAGES | {"turn"} <= {span.name for span in own.values()}
        events = [it for span in own.values() for it in span.events if it.name == "gen_ai.evaluation.result"]
        results = [attributes(event) for event in events]
        assert [it["gen_ai.evaluation.score.label"] for it in results] == ["paid", "refuted", "unpaid"]
        assert results[0]["gen_ai.evaluation.name"] == "attribution"
        assert 0.5 < results[0]["gen_ai.evaluation.score.value"] <= 1

    names = {span.span_id.hex(): span.name for span in spans}
    for path, parent in [("/v1/chat/completions", "request"), ("/search", "retriever")]:
        parents = {names[it.headers["traceparent"].split("-")[2]] for it in sent_to(stand_in, path)}
        assert parents == {parent}


def test_with_no_collector_the_callers_trace_is_passed_on_as_it_came(serve, stand_in):
    headers = trace_headers(TRACES[0])
    with serve(env={"PAIDUP_LOG": "off"}) as sidecar:
        sidecar.ask(stream=True, headers=headers)
    assert {request.path for request in stand_in.requests} == {"/v1/chat/completions", "/search"}
    for request in stand_in.requests:
        assert {name: request.headers[name] for name in headers} == headers


def test_json_logs_name_the_trace_and_hold_no_text(serve):
    with serve("--log-format", "json", env={"PAIDUP_LOG": "paidup=debug"}) as sidecar:
        sidecar.ask(headers=trace_headers(TRACES[0]))
    log = sidecar.log.read_text()
    assert "Harbor" not in log
    results = [line for line in map(json.loads, log.splitlines()) if line["message"] == "gen_ai.evaluation.result"]
    assert [line["spans"][0]["trace_id"] for line in results] == [TRACES[0]] * 3
