"""log.format=json."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from harness import CHECKOUT
from harness.client import RefusedError


def test_every_line_is_an_object_whatever_a_name_holds(new_server):
    settings = {"log.format": "JSON", "log.level": "debug", "root.password": "a secret"}
    server = new_server(settings, dev=False, environment={"HEADRACE_LISTN": "off"})
    server.start()
    with closing(server.login("iggy", "a secret")) as client, pytest.raises(RefusedError):
        client.delete_stream('"}\n{"level":"\\\u00e9')
    server.stop()

    events = [json.loads(line) for line in server.log.splitlines()]

    page = (CHECKOUT / "docs" / "metrics.md").read_text()
    example = json.loads(re.search(r"```json\n(.*)", page)[1])
    assert {tuple(event) for event in events} == {tuple(example)}
    assert {event["level"] for event in events} == {"debug", "info", "warn"}
    assert "HEADRACE_LISTN" in events[0]["message"]
    assert any('"}\\x0a{"level":"\\\u00e9' in event["message"] for event in events)
    assert abs(datetime.fromisoformat(events[0]["time"]) - datetime.now(UTC)) < timedelta(hours=1)
