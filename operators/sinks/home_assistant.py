"""The retained messages from which Home Assistant makes a device for a stream."""

import json
import re
from collections.abc import Iterator

from foveate.operators.tracking.notices import Counts, identify


def announcements(prefix: str, root: str, counts: Counts) -> Iterator[tuple[str, str]]:
    """(topic, payload) for each entity of the stream whose topics lie under `root`."""
    node = f"{re.sub(r'[^a-zA-Z0-9_-]', '_', root)}_{identify(root)[:6]}"
    device = {"identifiers": [node], "name": root.rpartition("/")[2], "manufacturer": "Foveate"}
    for component, key, settings in _entities(root, counts):
        shared = {"device": device, "availability_topic": f"{root}/availability"}
        payload = {**settings, **shared, "unique_id": f"{node}_{key}"}
        yield f"{prefix}/{component}/{node}/{key}/config", json.dumps(payload)


def _entities(root: str, counts: Counts) -> Iterator[tuple[str, str, dict[str, str]]]:
    def counter(name: str, value: str, **more: str) -> dict[str, str]:
        template = f"{{{{ {value} }}}}"
        return {"name": name, "state_topic": f"{root}/counts", "value_template": template, **more}

    yield "sensor", "camera", {"name": "Camera", "state_topic": f"{root}/camera"}
    picture = {"name": "Last event", "image_topic": f"{root}/crop", "content_type": "image/jpeg"}
    yield "image", "crop", picture
    for zone in counts.zones:
        numbers = f"value_json['zones']['{zone}']"
        occupied = f"'ON' if {numbers}['present'] else 'OFF'"
        yield "binary_sensor", f"zone_{zone}", counter(zone, occupied, device_class="occupancy")
        for number, kind in (("present", "measurement"), ("visits", "total_increasing")):
            settings = counter(f"{zone} {number}", f"{numbers}['{number}']", state_class=kind)
            yield "sensor", f"{number}_{zone}", settings
    for line, directions in counts.lines.items():
        for way in directions:
            value = f"value_json['lines']['{line}']['{way}']"
            settings = counter(f"{line} {way}", value, state_class="total_increasing")
            yield "sensor", f"{way}_{line}", settings
