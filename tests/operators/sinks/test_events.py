import base64
import json
import os
import signal
import socket
import sqlite3
import time
from contextlib import closing
from functools import partial

import pytest
from jinja2 import Template

from foveate.operators.sinks import courier, mqtt, open_crops, webhook
from foveate.operators.sinks.address import Address
from foveate.operators.sinks.courier import Dispatch
from foveate.operators.sinks.events import EventCrops, EventLog
from foveate.operators.sinks.outbox import Outbox
from foveate.operators.sinks.retention import BLOCK, Limits
from foveate.operators.sinks.rotation import FILES, RotatingLog
from foveate.operators.tracking.notices import Counts, Event, Health
from foveate.stream.protocols import InputError
from tests.operators.sinks.results import result, write_all
from tests.servers import PASSWORD, USER, Mosquitto, Receiver, Subscriber, until


def event(number, crop=b"jpeg"):
    return Event.of("start", "door", number, number, crop, number=number)


def numbers(events):
    return [each["number"] for each in events]


def post(sink, *numbers):
    for number in numbers:
        sink.write(event(number))
    state = sink.commit()
    getattr(sink, "confirm", list)()
    return state


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def hook(receiver, tmp_path):
    address = Address.parse(receiver.url, webhook.PORTS)
    sink = Dispatch(partial(webhook.Webhook, address, {"X-Key": "k"}), tmp_path / "outbox", 3000)
    with closing(sink):
        sink.open(None)
        yield sink


def test_a_webhook_gets_the_event_with_its_id_crop_and_login(receiver, hook):
    post(hook, 1)
    hook.finish()
    ((path, headers),) = receiver.requests
    assert receiver.accepted == [event(1).fields | {"crop": base64.b64encode(b"jpeg").decode()}]
    assert (path, headers["X-Key"]) == (f"/hook/{PASSWORD}", "k")
    assert headers["Idempotency-Key"] == event(1).fields["id"]
    assert base64.b64decode(headers["Authorization"].split()[1]).decode() == f"{USER}:{PASSWORD}"


@pytest.mark.parametrize("status", [503, 401, 302, None])
def test_events_outlast_an_outage_and_a_restart_in_order(receiver, hook, caplog, status):
    receiver.answer = lambda event: status
    post(hook, 1, 2)
    until(lambda: receiver.requests)
    state = post(hook, 3)
    hook.close()
    receiver.answer = lambda event: 204
    hook.open(state)
    post(hook, 4)
    hook.finish()
    assert numbers(receiver.accepted) == [1, 2, 3, 4]
    assert {path for path, _ in receiver.requests} == {f"/hook/{PASSWORD}"}
    assert PASSWORD not in caplog.text


def test_nothing_is_sent_that_a_crash_takes_back(receiver, hook):
    state = post(hook, 1)
    hook.write(event(2))
    hook.commit()
    hook.finish()
    hook.open(state)
    post(hook, 3)
    hook.finish()
    assert numbers(receiver.accepted) == [1, 3]


def test_past_its_bound_the_outbox_loses_the_oldest_and_says_so(receiver, hook, caplog, tmp_path):
    receiver.answer = lambda event: 503
    post(hook, *range(100))
    until(lambda: "answered with 503" in caplog.text)
    receiver.answer = lambda event: 204
    hook.finish()
    hook.close()
    lost = 100 - len(receiver.accepted)
    assert 0 < lost < 90
    assert numbers(receiver.accepted) == list(range(lost, 100))
    assert f"lost {lost} events" in caplog.text
    with closing(Outbox(tmp_path / "outbox", 1)) as outbox:
        assert outbox.lost == lost


def test_an_event_that_is_refused_for_good_does_not_hold_up_the_rest(receiver, hook, caplog):
    receiver.answer = lambda event: 413 if event["number"] == 1 else 204
    post(hook, 1, 2)
    hook.finish()
    assert numbers(receiver.accepted) == [2]
    assert "lost 1 events" in caplog.text


def test_a_run_is_not_finished_while_events_wait(receiver, hook, monkeypatch):
    monkeypatch.setattr(courier, "FINISHING_TIME", 0.1)
    receiver.answer = lambda event: 503
    post(hook, 1)
    with pytest.raises(InputError, match="events are waiting"):
        hook.finish()


def test_an_outbox_in_use_or_of_another_format_is_refused(hook, tmp_path):
    with pytest.raises(InputError, match="locked"):
        Outbox(tmp_path / "outbox", 1)
    hook.close()
    with closing(sqlite3.connect(tmp_path / "outbox")) as database:
        database.execute("PRAGMA user_version = 9")
    with pytest.raises(InputError, match="has format 9"):
        hook.open(None)


@pytest.mark.parametrize(
    "url", ["ftp://me:s3cret@host", "http://me:s3cret/x@host", "me:s3cret@host"]
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(InputError) as refusal:
        Address.parse(url, webhook.PORTS)
    assert "s3cret" not in str(refusal.value)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path / "broker") as server:
        yield server


def publisher(url, folder):
    channel = partial(mqtt.Mqtt, Address.parse(url, mqtt.PORTS), "foveate/door", "homeassistant")
    sink = Dispatch(channel, folder / "outbox")
    sink.open(None)
    return closing(sink)


def test_no_event_is_lost_over_a_restart_of_the_broker(broker, tmp_path, caplog):
    def heard():
        return list(dict.fromkeys(numbers(map(json.loads, listener.on("foveate/door/events")))))

    with Subscriber(broker) as listener:
        with publisher(broker.url, tmp_path) as sink:
            post(sink, 1, 2)
            until(lambda: heard() == [1, 2])
            broker.stop(signal.SIGTERM)
            post(sink, 3, 4)
            until(lambda: "events wait in the outbox" in caplog.text)
            broker.start()
            post(sink, 5)
            until(lambda: heard() == [1, 2, 3, 4, 5])
            assert listener.on("foveate/door/availability")[-1] == b"online"
            assert listener.on("foveate/door/crop")[-1] == b"jpeg"
        until(lambda: listener.on("foveate/door/availability")[-1] == b"offline")


def test_home_assistant_is_told_how_to_read_the_counts(broker, tmp_path):
    with Subscriber(broker) as listener, publisher(broker.url, tmp_path) as sink:
        sink.write(Health("frozen"))
        sink.write(
            Counts({"back-yard": {"present": 2, "visits": 7}}, {"gate": {"in": 3, "out": 4}})
        )
        counts = json.loads(until(lambda: listener.on("foveate/door/counts"))[-1])
        assert listener.on("foveate/door/camera") == [b"frozen"]
        entities = [json.loads(text) for topic, text in listener.messages if "config" in topic]
    assert len({entity["unique_id"] for entity in entities}) == len(entities) == 7
    assert {
        entity["name"]: Template(entity["value_template"]).render(value_json=counts)
        for entity in entities
        if entity.get("state_topic") == "foveate/door/counts"
    } == {
        "back-yard": "ON",
        "back-yard present": "2",
        "back-yard visits": "7",
        "gate in": "3",
        "gate out": "4",
    }


def test_a_crop_too_large_for_the_broker_holds_up_no_event(tmp_path, caplog):
    with (
        Mosquitto(tmp_path / "broker", "max_packet_size 2000") as broker,
        Subscriber(broker) as listener,
        publisher(broker.url, tmp_path) as sink,
    ):
        sink.write(event(1, crop=bytes(3000)))
        post(sink, 2)
        until(lambda: len(listener.on("foveate/door/events")) == 2)
        assert listener.on("foveate/door/crop") == [b"jpeg"]
    assert "crop is not published: too large" in caplog.text


def test_events_that_the_broker_does_not_allow_wait_until_it_does(tmp_path, caplog):
    (rules := tmp_path / "rules").write_text(f"user {USER}\ntopic read #\n")
    with (
        Mosquitto(tmp_path / "broker", f"acl_file {rules}") as broker,
        Subscriber(broker) as listener,
        publisher(broker.url, tmp_path) as sink,
    ):
        post(sink, 1)
        until(lambda: "Not authorized; events wait" in caplog.text)
        rules.write_text(f"user {USER}\ntopic read #\ntopic write foveate/door/events\n")
        broker.process.send_signal(signal.SIGHUP)
        assert numbers(map(json.loads, until(lambda: listener.on("foveate/door/events")))) == [1]


@pytest.mark.parametrize("refusal", [b"\x20\x02\x00\x01", b""], ids=["says so", "hangs up"])
def test_a_broker_without_mqtt_5_is_spoken_to_in_3(refusal, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        with publisher(f"mqtt://127.0.0.1:{server.getsockname()[1]}", tmp_path):
            versions = []
            for answer in (refusal, b"\x20\x02\x00\x00"):
                with server.accept()[0] as connection:
                    versions.append(connection.recv(1000).partition(b"MQTT")[2][0])
                    connection.sendall(answer)
                    heard = len(versions) == 2 and connection.recv(1000)
    assert versions == [5, 4]
    assert heard.endswith(b"online")


def test_a_wrong_password_for_the_broker_is_reported(broker, tmp_path, caplog):
    with publisher(broker.url.replace(PASSWORD, "wr0ng"), tmp_path):
        until(lambda: "Not authorized" in caplog.text)
    assert "wr0ng" not in caplog.text


def test_a_log_rotates_within_its_limit_and_goes_back_to_a_commit(tmp_path):
    with closing(EventLog(RotatingLog(tmp_path / "events.jsonl", 3000))) as sink:
        sink.open(None)
        for number in range(100):
            state = post(sink, number)
            sink.write(event(-1))
            sink.open(state)
    files = [tmp_path / f"events.{age}.jsonl" for age in range(FILES - 1, 0, -1)]
    text = "".join(path.read_text() for path in (*files, tmp_path / "events.jsonl"))
    kept = numbers(map(json.loads, text.splitlines()))
    assert len(list(tmp_path.iterdir())) == FILES
    assert 2500 < len(text) < 4500
    assert kept == list(range(kept[0], 100))


def test_crops_are_kept_within_their_limits_and_other_files_are_left_alone(tmp_path):
    def path(number):
        return tmp_path / f"{event(number).fields['id']}.jpg"

    (mine := tmp_path / "mine.jpg").touch()
    os.utime(mine, (0, 0))
    sink = EventCrops(tmp_path, Limits(size=3 * BLOCK, age=3600))
    sink.open(None)
    post(sink, *range(5))
    assert set(tmp_path.iterdir()) == {mine, path(2), path(3), path(4)}
    os.utime(path(3), (time.time() - 4000,) * 2)
    sink.open(None)
    sink.commit()
    assert set(tmp_path.iterdir()) == {mine, path(2), path(4)}
    assert path(4).read_bytes() == b"jpeg"


def test_a_folder_of_every_objects_crop_is_bounded_too(tmp_path):
    write_all(open_crops(tmp_path, limits=Limits(size=2 * BLOCK)), [result()] * 5)
    assert sorted(path.name[:8] for path in tmp_path.iterdir()) == ["00000003", "00000004"]
