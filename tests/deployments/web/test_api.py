import http.client
import json
import re
import subprocess
from dataclasses import replace
from itertools import islice
from pathlib import Path

import httpx
import pytest

import foveate
from foveate.deployments.service.config import Config
from foveate.operators.cortex.modelfile import christen, save_model
from tests.deployments.web.conftest import TOKEN
from tests.servers import free_port, program, until

QUAY = "/api/streams/quay"
MONITORING = Path(__file__).parents[3] / "deployments" / "monitoring"


def test_with_no_viewer_nothing_is_encoded(service):
    monitor, start = service.monitors["quay"], service.monitors["quay"].count
    until(lambda: monitor.count > start + 5)
    assert all(r.attention is r.detections.crops is None for r in monitor.since(start)[0])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Basic !"}, 401),
        ({"Authorization": f"Bearer {TOKEN}"}, 200),
        ({"Authorization": f"Bearer {TOKEN}", "Host": "elsewhere.example"}, 403),
        ({"Authorization": f"Bearer {TOKEN}", "Host": "127.0.0.1.elsewhere.example"}, 403),
        ({"Authorization": f"Bearer {TOKEN}", "Origin": "http://elsewhere.example"}, 403),
        ({"Authorization": f"Bearer {TOKEN}", "Origin": "null"}, 403),
        ({"Authorization": f"Bearer {TOKEN}", "Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_strangers_are_refused(client, headers, status):
    for path in ("/api/status", "/metrics", "/main.js"):
        assert client.get(path, headers=headers, auth=None).status_code == status
    assert client.get("/healthz", auth=None).status_code == 200


@pytest.mark.parametrize(
    "path", ["/../server.py", "/%2e%2e/server.py", "/vendor/..%2f..%2fsite.py"]
)
def test_no_file_outside_the_page_is_served(service, path):
    connection = http.client.HTTPConnection("127.0.0.1", service.port)
    connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
    assert connection.getresponse().status == 404


@pytest.mark.parametrize(
    ("method", "path", "content", "status", "cause"),
    [
        ("POST", "/corrections", b" " * (2 << 20), 413, "may have"),
        ("POST", "/corrections", iter([b"{}"]), 411, "length"),
        ("POST", "/corrections", b'{"box": [1, 2, 3]}', 422, "box"),
        ("POST", "/corrections", b'{"box": [1, 2, NaN, 9]}', 422, "finite"),
        ("POST", "/corrections", b'{"box": [1, 2, 30, 40], "view": 9999}', 400, "no longer held"),
        ("POST", "/corrections", b'{"box": [1, 2, 30, 40], "label": "x"}', 400, "no class"),
        ("DELETE", "/corrections/77", None, 400, "no correction"),
        ("DELETE", f"/corrections/{10**30}", None, 400, "too large"),
        ("PUT", "/pin", b'{"version": 77}', 400, "no version"),
        ("PATCH", "", b'{"model": "../boats.fov"}', 400, "within"),
        ("PATCH", "", b'{"classes": ["whale"]}', 400, "no class"),
        ("PATCH", "", b'{"sinks": ["other.jsonl"]}', 422, "unknown key"),
        ("GET", "-side/view", None, 404, "no such stream"),
    ],
    ids=lambda value: str(value)[:24] if isinstance(value, str | int) else "",
)
def test_a_bad_request_gets_its_cause(client, method, path, content, status, cause):
    headers = {"Content-Type": "application/json"}
    reply = client.request(method, QUAY + path, content=content, headers=headers)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_another_address_needs_a_token(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "http: {host: 0.0.0.0}\nstreams: {s: {source: x, model: m, sinks: o.csv}}"
    )
    with pytest.raises(foveate.InputError, match="needs a `token`"):
        Config.read(tmp_path / "s.yaml")


def test_detections_stream_and_every_route_is_described_and_documented(client):
    with client.stream("GET", f"{QUAY}/detections") as reply:
        frames = [json.loads(line) for line in islice(reply.iter_lines(), 3)]
    assert [len(frame["detections"]) for frame in frames] == [6] * 3
    manual = (Path(__file__).parents[3] / "docs" / "dashboard.md").read_text()
    paths = client.get("/openapi.json").json()["paths"]
    last_words = {re.findall(r"(?<=/)\w+", path)[-1] for path in paths}
    assert len(last_words) > 15
    assert [word for word in last_words if word not in manual] == []


def test_the_model_and_threshold_can_be_switched_and_stay_so(client, service, boat_model):
    folder, other = service.config.ledger.parent, christen(replace(boat_model, names=("ship",)))
    save_model(other, folder / "ships.fov")
    assert client.patch(QUAY, json={"model": "ships.fov", "classes": ["ship"]}).status_code == 204
    until(lambda: (client.get(f"{QUAY}/view").json() or {}).get("model") == str(other.version))
    assert Config.read(folder / "s.yaml").settings.streams["quay"].classes == ("ship",)
    reply = client.post(f"{QUAY}/corrections", json={"box": [1, 2, 30, 40]})
    assert "ships.fov.examples" in reply.json()["detail"]

    (folder / "s.yaml").write_text(
        (folder / "s.yaml")
        .read_text()
        .replace("model:", "classes: boat\n    model:")
        .replace("boats.fov", "./boats.fov")
    )
    service.reload()
    until(lambda: client.get(f"{QUAY}/view").json()["model"] == str(boat_model.version))


def test_every_grafana_query_gets_data_from_prometheus(service, tmp_path):
    job = {"job_name": "foveate", "authorization": {"credentials": TOKEN}}
    job["static_configs"] = [{"targets": [f"127.0.0.1:{service.port}"]}]
    settings = {"global": {"scrape_interval": "300ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "1m") for p in panels for target in p["targets"]
    ]
    address = f"127.0.0.1:{free_port()}"

    def has_data(query):
        try:
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": query})
        except httpx.TransportError:
            return False
        return reply.is_success and any(
            r["value"][1] != "NaN" for r in reply.json()["data"]["result"]
        )

    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path) as server:
        try:
            assert len(queries) > 8
            for query in queries:
                until(lambda query=query: has_data(query))
        finally:
            server.kill()


def test_promtool_tests_the_alerts_and_accepts_the_metrics(client):
    rules = [program("promtool"), "test", "rules", Path(__file__).with_name("alerts.test.yml")]
    assert subprocess.run(rules).returncode == 0
    metrics = client.get("/metrics").content
    assert subprocess.run(["promtool", "check", "metrics"], input=metrics).returncode == 0


def test_a_flood_of_writes_is_slowed(client):
    statuses = {client.delete("/api/nothing").status_code for _ in range(400)}
    assert 429 in statuses
    assert client.get("/api/status").status_code == 200
