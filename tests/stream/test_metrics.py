import json
import shutil
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from foveate.stream import Engine, InlineRunner, InputError, Stream
from foveate.stream.metrics import serve_metrics
from tests.stream.toys import STAGES, Gain, Numbers, wait_for

NAME = 'gate "north"\\\n'


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs Prometheus's {program}")


@pytest.fixture
def port(mishap):
    """Serves an engine whose one stream has delivered nine items and failed one."""
    source = Numbers((10,), (mishap("thin", 2, "die"),), unreadable=(5,))
    with Engine(STAGES, InlineRunner(), fuse=False) as engine, serve_metrics(engine, 0) as port:
        engine.add(Stream(NAME, source, Gain(4)))
        wait_for(lambda: engine.status().streams[NAME].phase == "finished")
        yield port


def test_the_metrics_account_for_every_item(port):
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    values = {
        (sample.name.removeprefix("foveate_"), *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }

    assert {
        ("items_taken_total", NAME): 10,
        ("items_delivered_total", NAME): 9,
        ("items_failed_total", NAME): 1,
        ("items_dropped_total", NAME, "overrun"): 0,
        ("items_in_flight", NAME): 0,
        ("latency_seconds_count", NAME): 9,
        ("stage_seconds_bucket", "+Inf", "thin"): 9,
        ("queue_depth", "thin"): 0,
        ("worker_restarts_total", "thin"): 1,
        ("model_info", NAME, "toy.4"): 1,
        ("stream_phase", "finished", NAME): 1,
    }.items() <= values.items()


def test_the_probes_follow_the_life_of_the_engine():
    engine = Engine(STAGES, InlineRunner())
    with serve_metrics(engine, 0) as port:

        def probes():
            return [get(port, path)[0] for path in ("/healthz", "/readyz", "/other")]

        assert probes() == [503, 503, 404]
        with engine:
            wait_for(lambda: probes() == [200, 200, 404])
            engine.drain()
            assert probes() == [200, 503, 404]
        with pytest.raises(InputError, match="already in use"), serve_metrics(engine, port):
            pass


@needs("promtool")
def test_promtool_accepts_the_metrics(port):
    command = ["promtool", "check", "metrics"]

    check = subprocess.run(command, input=get(port, "/metrics")[1], text=True, capture_output=True)

    assert (check.returncode, check.stdout, check.stderr) == (0, "", "")


@needs("prometheus")
def test_prometheus_scrapes_them(port, tmp_path):
    job = {"job_name": "foveate", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    settings = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        web = spare.getsockname()[1]
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def scraped():
        with suppress(ConnectionError):
            code, body = get(web, "/api/v1/query?query=foveate_items_delivered_total")
            return code == 200 and json.loads(body)["data"]["result"]

    with subprocess.Popen(
        [*command, f"--web.listen-address=127.0.0.1:{web}"], cwd=tmp_path
    ) as server:
        try:
            (series,) = wait_for(scraped)
        finally:
            server.kill()

    assert (series["metric"]["stream"], series["value"][1]) == (NAME, "9")
