"""The alert rules and the manual's set-up, under Prometheus's own programs."""

import json
import re
import shutil
import subprocess
import urllib.request

import pytest

from harness import CHECKOUT
from harness.api import Api
from harness.command import Headrace
from harness.connection import LOOPBACK
from harness.manual import blocks
from harness.metrics import Metrics, prometheus_program, promtool
from harness.waiting import wait_until

RULES = CHECKOUT / "packaging" / "prometheus" / "alerts.yml"
PAGE = "metrics.md"

# For each alert, series with a minute between their values: those of an hour in which it must stay
# quiet, and those of one at whose end it must fire.
SEND_BUCKET = 'headrace_request_duration_seconds_bucket{kind="send",le="%s"}'
DISK = {"headrace_disk_size_bytes": "10000x60", "headrace_disk_min_free_bytes": "100x60"}
CASES = {
    "Down": {'up{job="headrace"}': ("1x60", "0x60")},
    "PartitionsFailed": {"headrace_failed_partitions": ("0x60", "2x60")},
    "PartitionsDamaged": {"headrace_damaged_partitions": ("0x60", "1x60")},
    "StorageErrors": {'headrace_request_errors_total{error="io"}': ("1x60", "0x57 1 1 1")},
    "DiskFull": DISK | {"headrace_disk_free_bytes": ("101x60", "99x60")},
    "DiskFilling": DISK | {"headrace_disk_free_bytes": ("2400-1x60", "2400-20x60")},
    "SyncBehind": {"headrace_unsynced_age_seconds": ("0.5x60", "6x60")},
    "SendsSlow": {
        SEND_BUCKET % "0.25": ("0+100x60", "0+90x60"),
        SEND_BUCKET % "1": "0+100x60",
        SEND_BUCKET % "+Inf": "0+100x60",
    },
    "GroupFallingBehind": {
        'headrace_consumer_lag_messages{kind="kafka_group"}': ("90000-100x60", "90000+100x60")
    },
    "ConnectionsNearLimit": {
        "headrace_max_connections": "100x60",
        'headrace_connections{protocol="iggy"}': "50x60",
        'headrace_connections{protocol="kafka"}': ("30x60", "45x60"),
    },
    "CutsFailing": {
        'headrace_cuts_total{result="complete"}': "0+1x60",
        'headrace_cuts_total{result="partial"}': ("0x60", "0+1x60"),
    },
    "LoginsFailing": {'headrace_request_errors_total{error="bad_token"}': ("0+5x60", "0+100x60")},
    "CertificateExpiring": {
        "headrace_tls_certificate_expiry_time_seconds": ("2000000x60", "1000000x60")
    },
    "ConnectorNotRunning": {'headrace_connector_state{state="running"}': ("1x60", "0x60")},
}


def test_each_alert_fires_when_it_should_and_not_otherwise(tmp_path):
    assert re.findall(r"alert: Headrace(\w+)", RULES.read_text()) == list(CASES)
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": name, "values": values if isinstance(values, str) else values[fires]}
                for name, values in series.items()
            ],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="Headrace{alert}",alertstate="firing"}})',
                    "eval_time": "60m",
                    "exp_samples": [{"labels": "{}", "value": 1}] * fires,
                }
            ],
        }
        for alert, series in CASES.items()
        for fires in (False, True)
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))

    assert f"{len(CASES)} rules found" in promtool("check", "rules", RULES)
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.yml")


def test_the_rules_use_only_series_that_exist(api):
    served = {family for family, _, _ in Metrics(api.get("/metrics")).samples}
    used = set(re.findall(r"headrace_(\w+)", RULES.read_text()))

    assert used - served == {
        "consumer_lag_messages",  # no consumer, no TLS and no connector is here
        "tls_certificate_expiry_time_seconds",
        "connector_state",
    }


@pytest.mark.settings({"metrics.public": "false"})
def test_a_real_prometheus_scrapes_as_the_manual_sets_it_up(server, client, topic, tmp_path):
    client.send(topic, [b"one", b"two"])
    (tmp_path / "password").write_text("a long secret\n")
    Headrace(server.url, tmp_path).shell(blocks(PAGE, "sh")[0])
    config = blocks(PAGE, "yaml")[0].replace("127.0.0.1:3000", f"{LOOPBACK}:{Api(server).port}")
    (tmp_path / "prometheus.yml").write_text(f"global: {{scrape_interval: 1s}}\n{config}")
    shutil.copy(RULES, tmp_path)
    command = [prometheus_program("prometheus"), "--config.file=prometheus.yml"]
    command += [f"--web.listen-address={LOOPBACK}:0", "--storage.tsdb.path=series"]
    log = tmp_path / "prometheus.log"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(query: str) -> list:
        port = re.search(r'"Listening on".* address=\S+:(\d+)', log.read_text())[1]
        with opener.open(f"http://{LOOPBACK}:{port}/api/v1/query?query={query}") as reply:
            return json.load(reply)["data"]["result"]

    with log.open("w") as output, subprocess.Popen(command, cwd=tmp_path, stderr=output) as process:
        try:
            wait_until(lambda: "Server is ready" in log.read_text(), "Prometheus to start")
            (found,) = wait_until(lambda: ask("headrace_topic_messages_in_total"), "a scrape")
        finally:
            process.kill()
    assert (found["metric"]["topic"], found["value"][1]) == ("events", "2")
