"""The source `fluss` against a real cluster, written to by Fluss's Java client. They are one file
so that they share one cluster."""

import base64
import json
import os
import random
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import CHECKOUT, real_fluss
from harness.checkpoints import Claim
from harness.fluss_source import TOPIC, messages_in, rows_in, source, wait_for_rows
from harness.freezing import frozen
from harness.real_fluss import PASSWORD, USER
from harness.waiting import now_us, wait_until

pytestmark = pytest.mark.peer

NUMBERS = {"n": "BIGINT"}
QUICK = {"metadata_interval": "200ms"}
UNCOMPRESSED = {"table.log.arrow.compression.type": "NONE"}
FORMATS = {
    "zstd": {},
    "lz4": {"table.log.arrow.compression.type": "LZ4_FRAME"},
    "none": UNCOMPRESSED,
    "indexed": {"table.log.format": "INDEXED"},
    "compacted": {"table.log.format": "COMPACTED"},
}


def same(*values):
    return [(value, value) for value in values]


def widened(value: float) -> float:
    return struct.unpack("f", struct.pack("f", value))[0]


NOT_FINITE = [("NaN", None), ("Infinity", None), ("-Infinity", None)]
LONG_TEXT = "more than seven bytes"
WIDE = "-1234567890123456789012345678.0123456789"
MOMENT = 1_700_000_000_123

# For each type: what is written, and the JSON that must arrive.
TYPES = {
    "BOOLEAN": same(True, False),
    "TINYINT": same(-128, 127, 0),
    "SMALLINT": same(-32768, 32767),
    "INT": same(-(2**31), 2**31 - 1, -1),
    "BIGINT": same(-(2**63), 2**63 - 1, 0),
    "FLOAT": [("1.5", 1.5), ("0.1", widened(0.1)), ("3e38", widened(3e38)), *NOT_FINITE],
    "DOUBLE": [("0.1", 0.1), ("-1e300", -1e300), ("4.9e-324", 5e-324), ("3", 3.0), *NOT_FINITE],
    "CHAR(5)": same("abcde", "ab", "é"),
    "STRING": same("plain", "", 'a "b" \\ \n\t\x00\x7f', "żółć 水 🌊"),
    "BINARY(3)": same("AAH/", "AAAA"),
    "BYTES": same("", "/w==", "AAECAwQFBgcICQ=="),
    "DECIMAL(10, 2)": same("12345678.90", "-0.05", "0.00"),
    "DECIMAL(18, 0)": same("-999999999999999999", "7"),
    "DECIMAL(38, 10)": same(WIDE, "0.0000000001", "9" * 28 + "." + "9" * 10),
    "DATE": same(20000, -1),
    "TIME(0)": same(86_399_000, 0),
    "TIME(3)": same(86_399_999),
    "TIME(6)": same(45_296_789),
    "TIME(9)": same(45_296_789),
    "TIMESTAMP(0)": [([1_700_000_000_000, 0], 1_700_000_000_000)],
    "TIMESTAMP(3)": [([MOMENT, 0], MOMENT), ([-1, 0], -1)],
    "TIMESTAMP(6)": [([MOMENT, 456_000], MOMENT), ([-2, 999_000], -2)],
    "TIMESTAMP(9)": [([MOMENT, 456_789], MOMENT), ([-2, 1], -2)],
    "TIMESTAMP_LTZ(3)": [([MOMENT, 0], MOMENT)],
    "TIMESTAMP_LTZ(9)": [([MOMENT, 999_999], MOMENT)],
    "ARRAY<INT>": same([1, None, -3], [], list(range(70))),
    "ARRAY<BOOLEAN>": same([True, None, False]),
    "ARRAY<SMALLINT>": same([-2, 3]),
    "ARRAY<DOUBLE>": [(["0.5", "NaN"], [0.5, None])],
    "ARRAY<STRING>": same(["", "1234567", None, LONG_TEXT]),
    "ARRAY<CHAR(2)>": same(["ab", "c"]),
    "ARRAY<BYTES>": same(["/w==", "AAECAwQFBgcICQ=="]),
    "ARRAY<DECIMAL(5, 1)>": same(["-1.5", None]),
    "ARRAY<DECIMAL(38, 10)>": same([WIDE, None, "0.0000000000"]),
    "ARRAY<TIMESTAMP(9)>": [([[MOMENT, 5], None], [MOMENT, None])],
    "ARRAY<ARRAY<BIGINT>>": same([[1, 2], [], None, [None]]),
    "MAP<STRING, INT>": [([["a", 1], ['"', None]], {"a": 1, '"': None}), ([], {})],
    "MAP<INT, ARRAY<STRING>>": [([[-1, [LONG_TEXT]], [2, []]], {"-1": [LONG_TEXT], "2": []})],
    "ROW<a INT, b STRING>": [([1, "x"], {"a": 1, "b": "x"}), ([None, ""], {"a": None, "b": ""})],
    "ARRAY<ROW<a ROW<b MAP<STRING, ROW<c ROW<d DATE>>>>, e STRING>>": [
        ([[[[["k", [[3]]]]], "z"], None], [{"a": {"b": {"k": {"c": {"d": 3}}}}, "e": "z"}, None])
    ],
}
COLUMNS = {f"c{index}": name for index, name in enumerate(TYPES)}


def every_type(count: int) -> tuple[list[list], list[dict]]:
    """Each column goes round its values and a null."""
    cycles = [[*values, (None, None)] for values in TYPES.values()]
    pairs = [[cycle[row % len(cycle)] for cycle in cycles] for row in range(count)]
    written = [[value for value, _ in row] for row in pairs]
    return written, [dict(zip(COLUMNS, (value for _, value in row), strict=True)) for row in pairs]


@pytest.fixture
def table(request: pytest.FixtureRequest) -> str:
    return re.sub(r"\W", "_", request.node.name)


def write_numbers(writer, table: str, numbers, *more: object) -> None:
    writer.do("write", table, rows=[[n, *more] for n in numbers])


def numbers_of(rows: list[dict]) -> list[int]:
    return [row["n"] for row in rows]


@pytest.mark.parametrize("form", FORMATS)
def test_every_type_arrives_whole_and_projected(fluss, writer, client, new_connect, table, form):
    writer.do("create", table, columns=COLUMNS, properties=FORMATS[form])
    written, expected = every_type(200)
    writer.do("write", table, rows=written[:8])
    writer.do("write", table, rows=written[8:])
    picks = {"rows": list(COLUMNS), "odd": list(COLUMNS)[::-2], "even": list(COLUMNS)[-2::-2]}
    new_connect(
        source(fluss.bootstrap, table),
        source(fluss.bootstrap, table, name="odd", columns=picks["odd"]),
        source(fluss.bootstrap, table, name="even", columns=picks["even"]),
    ).start()
    for name, columns in picks.items():
        rows = wait_for_rows(client, len(expected), TOPIC._replace(topic=name))
        assert [list(row.items()) for row in rows] == [
            [(column, row[column]) for column in columns] for row in expected
        ]


def test_rows_carry_their_place_and_an_id_that_a_replay_repeats(
    fluss, writer, client, new_connect, table
):
    began_us = now_us() - 1000
    for name in (table, "another"):
        writer.do("create", name, columns=NUMBERS, buckets=3, bucket_key=["n"])
        write_numbers(writer, name, range(60))
    new_connect(
        source(fluss.bootstrap, table, include_metadata=True),
        source(fluss.bootstrap, table, name="replay"),
        source(fluss.bootstrap, "another", name="other"),
    ).start()
    ids = {}
    for name in ("rows", "replay", "other"):
        topic = TOPIC._replace(topic=name)
        assert sorted(numbers_of(wait_for_rows(client, 60, topic))) == list(range(60))
        ids[name] = [each.id for bucket in range(3) for each in messages_in(client, bucket, topic)]
    assert ids["rows"] == ids["replay"]
    assert len({0, *ids["rows"], *ids["other"]}) == 121

    rows = iter(rows_in(client))
    for bucket in range(3):
        for offset, message in enumerate(messages_in(client, bucket)):
            row = next(rows)
            assert (row["_fluss_bucket"], row["_fluss_offset"]) == (bucket, offset)
            assert began_us <= row["_fluss_timestamp"] * 1000 == message.origin_timestamp


def test_what_cannot_work_fails_at_the_start(fluss, writer, new_connect, table):
    writer.do("create", table, columns={"n": "BIGINT", "_fluss_offset": "INT"})
    writer.do("create", "keyed", columns={"n": "BIGINT", "v": "INT"}, primary_key=["n"])
    for config, reason in [
        ({"table": "absent"}, "table fluss.absent: it does not exist"),
        ({"database": "absent"}, f"table absent.{table}: it does not exist"),
        ({"columns": ["n", "m"]}, 'the table has no column "m"'),
        ({"table_type": "primary_key"}, "it has no primary key"),
        ({"table": "keyed"}, "it has a primary key, but table_type is log"),
        ({"include_metadata": True}, 'the column "_fluss_offset" has the name of a field'),
    ]:
        connect = new_connect(source(fluss.bootstrap, **{"table": table} | config))
        assert reason in connect.run()
        assert reason in connect.run("--check")


def test_sasl(fluss, writer, client, new_connect, table):
    writer.do("create", table, columns=NUMBERS, buckets=2, bucket_key=["n"])
    write_numbers(writer, table, range(10))
    login = {"sasl_username": USER, "sasl_password": PASSWORD}
    wrong = login | {"sasl_password": "not-the-password"}
    log = new_connect(source(fluss.sasl_bootstrap, table, **wrong)).run()
    assert f'log in as "{USER}"' in log
    assert "not-the-password" not in log
    assert "set sasl_username and" in new_connect(source(fluss.sasl_bootstrap, table)).run()
    assert "PLAINTEXT" in new_connect(source(fluss.bootstrap, table, **login)).run()
    connect = new_connect(source(fluss.sasl_bootstrap, table, **login)).start()
    assert sorted(numbers_of(wait_for_rows(client, 10))) == list(range(10))
    assert PASSWORD not in connect.log


def test_latest_is_stored_before_any_row_comes(fluss, writer, client, new_connect, table):
    writer.do("create", table, columns=NUMBERS, buckets=2, bucket_key=["n"])
    write_numbers(writer, table, range(10))
    connect = new_connect(source(fluss.bootstrap, table, starting_offset="latest")).start()
    connect.wait_for(state="running")
    connect.kill()
    write_numbers(writer, table, range(10, 20))
    connect.start()
    assert sorted(numbers_of(wait_for_rows(client, 10))) == list(range(10, 20))


def test_latest_stores_the_time_of_each_last_batch(fluss, writer, client, new_connect, table):
    """A loss is seen by it. Of a server's buckets, all but one send only their batch's header."""
    began_ms = now_us() // 1000
    writer.do("create", table, columns=NUMBERS, buckets=4, bucket_key=["n"])
    write_numbers(writer, table, range(100))
    client.create_stream(TOPIC.stream)
    client.create_topic(*TOPIC)
    connector = source(fluss.bootstrap, table, starting_offset="latest", columns=["n"])
    new_connect(connector).start().wait_for(state="running")
    for bucket in range(4):
        stored = Claim(client, TOPIC, source=f"rows/fluss.{table}/{bucket}", claims=False).position
        offset, time_ms, batch_end = struct.unpack_from("<3Q", stored, 27)
        assert offset == batch_end > 0
        assert time_ms >= began_ms


def test_a_number_starts_within_a_batch_and_only_once(fluss, writer, client, new_connect, table):
    writer.do("create", table, columns=NUMBERS)
    write_numbers(writer, table, range(10))
    connect = new_connect(source(fluss.bootstrap, table, starting_offset=7)).start()
    wait_for_rows(client, 3)
    connect.connectors = [source(fluss.bootstrap, table, starting_offset="earliest")]
    connect.restart()
    write_numbers(writer, table, [10])
    assert numbers_of(wait_for_rows(client, 4)) == [7, 8, 9, 10]


@pytest.mark.parametrize("form", ["zstd", "indexed"])
def test_each_batch_is_read_with_its_own_schema(fluss, writer, client, new_connect, table, form):
    writer.do("create", table, columns=NUMBERS, properties=FORMATS[form])
    write_numbers(writer, table, [0])
    new_connect(source(fluss.bootstrap, table)).start()
    wait_for_rows(client, 1)
    writer.do("add_column", table, name="note", type="STRING")
    write_numbers(writer, table, [1], "new")
    assert wait_for_rows(client, 2) == [{"n": 0}, {"n": 1, "note": "new"}]

    new_connect(source(fluss.bootstrap, table, name="late", columns=["note", "n"])).start()
    late = TOPIC._replace(topic="late")
    wait_for_rows(client, 2, late)
    write_numbers(writer, table, [2], "newer")
    notes = [{"note": note, "n": n} for n, note in enumerate([None, "new", "newer"])]
    assert wait_for_rows(client, 3, late) == notes


@pytest.mark.parametrize("form", ["zstd", "compacted"])
def test_a_changelog_names_each_change(fluss, writer, client, new_connect, table, form):
    columns = {"n": "BIGINT", "name": "STRING"}
    writer.do("create", table, columns=columns, primary_key=["n"], properties=FORMATS[form])
    writer.do("write", table, rows=[[1, "a"], [2, "b"], [1, "c"]], deletes=[[2, None]])
    writer.do("write", table, deletes=[[9, None]])  # leaves a batch without rows
    writer.do("write", table, rows=[[3, "d"]])
    new_connect(
        source(fluss.bootstrap, table, table_type="primary_key"),
        source(fluss.bootstrap, table, table_type="primary_key", name="names", columns=["name"]),
    ).start()
    expected = [
        (1, "a", "insert"),
        (2, "b", "insert"),
        (1, "a", "update_before"),
        (1, "c", "update_after"),
        (2, "b", "delete"),
        (3, "d", "insert"),
    ]
    assert [tuple(row.values()) for row in wait_for_rows(client, 6)] == expected
    assert wait_for_rows(client, 6, TOPIC._replace(topic="names")) == [
        {"name": name, "_fluss_change": change} for _, name, change in expected
    ]


def test_later_partitions_are_read_from_their_start(fluss, writer, client, new_connect, table):
    columns = {"n": "BIGINT", "day": "STRING"}
    writer.do("create", table, columns=columns, partition_key=["day"], buckets=2, bucket_key=["n"])

    def add(day: str, numbers: range) -> None:
        writer.do("create_partition", table, key="day", value=day)
        write_numbers(writer, table, numbers, day)

    add("mon", range(-5, 0))
    config = {"starting_offset": "latest", "include_metadata": True, **QUICK}
    connect = new_connect(source(fluss.bootstrap, table, **config)).start()
    connect.wait_for(state="running")
    write_numbers(writer, table, range(5), "mon")
    add("tue", range(5, 10))
    wait_for_rows(client, 10)
    connect.kill()
    add("wed", range(10, 15))
    connect.start()
    wait_for_rows(client, 15)
    assert connect.status()["gaps"] == 0

    writer.do("drop_partition", table, key="day", value="tue")
    connect.wait_for(splits=4, state="running")
    add("tue", range(15, 20))
    rows = wait_for_rows(client, 20)
    assert sorted(numbers_of(rows)) == list(range(20))
    assert all(row["_fluss_partition"] == row["day"] for row in rows)
    assert connect.status()["gaps"] == 0  # the old one was read to its end


def test_a_recreated_table_is_reported_and_read_anew(fluss, writer, client, new_connect, table):
    writer.do("create", table, columns=NUMBERS)
    write_numbers(writer, table, range(5))
    connect = new_connect(source(fluss.bootstrap, table, **QUICK)).start()
    wait_for_rows(client, 5)
    writer.do("drop", table)
    connect.wait_for_log("the table was dropped")
    writer.do("create", table, columns={"n": "BIGINT", "note": "STRING"})
    write_numbers(writer, table, range(5, 8), "second")
    wait_for_rows(client, 8)
    assert "the table was dropped and created again" in connect.wait_for(gaps=1)["last_gap"]

    connect.stop()
    writer.do("drop", table)
    writer.do("create", table, columns=NUMBERS)
    write_numbers(writer, table, range(8, 20))
    connect.start()
    assert numbers_of(wait_for_rows(client, 20)) == list(range(20))
    assert "from offset 3 on is lost" in connect.wait_for(gaps=1)["last_gap"]
    assert len({message.id for message in messages_in(client)}) == 20


def write_bulk(writer, table: str, numbers: range, **arguments: object) -> str:
    """8 kB a row, in batches that are larger than what a fetch asks of a bucket."""
    filler = base64.b64encode(random.Random(1).randbytes(8000)).decode()
    client = {"client.writer.batch-size": "1500kb", "client.writer.batch-timeout": "5s"}
    writer.do("write", table, rows=[[n, filler] for n in numbers], client=client, **arguments)
    return filler


def wait_for_tiering(fluss, table: str) -> None:
    def first_segments() -> list[Path]:
        return list(fluss.directory.glob(f"tablet-*/data/fluss/{table}-*/log-*/{0:020}.log"))

    wait_until(lambda: not first_segments(), "the first segment to leave the tablet server")


def test_large_batches_of_several_buckets(fluss, writer, client, new_connect, table):
    columns = {"n": "BIGINT", "filler": "BYTES"}
    writer.do(
        "create", table, columns=columns, buckets=6, bucket_key=["n"], properties=UNCOMPRESSED
    )
    write_bulk(writer, table, range(2400))
    connect = new_connect(source(fluss.bootstrap, table)).start()
    assert connect.wait_for(messages=2400)["failures"] == 0
    assert sorted(numbers_of(rows_in(client))) == list(range(2400))


def test_tiered_segments(fluss, writer, client, new_connect, table):
    properties = {"table.log.tiered.local-segments": 1, **UNCOMPRESSED}
    writer.do("create", table, columns={"n": "BIGINT", "filler": "BYTES"}, properties=properties)
    filler = write_bulk(writer, table, range(1600))
    wait_for_tiering(fluss, table)
    assert list(fluss.remote_dir.glob(f"log/fluss/{table}-*/0/*/{0:020}.log"))
    connect = new_connect(
        source(fluss.bootstrap, table),
        source(fluss.bootstrap, table, name="some", columns=["n"], starting_offset=250),
    ).start()
    assert connect.wait_for("rows", messages=1600)["failures"] == 0
    assert rows_in(client) == [{"n": n, "filler": filler} for n in range(1600)]
    some = wait_for_rows(client, 1350, TOPIC._replace(topic="some"))
    assert some == [{"n": n} for n in range(250, 1600)]


def test_expired_offsets_are_reported(fluss, writer, client, new_connect, table):
    properties = {"table.log.tiered.local-segments": 1, "table.log.ttl": "2s", **UNCOMPRESSED}
    writer.do("create", table, columns={"n": "BIGINT", "filler": "BYTES"}, properties=properties)
    write_bulk(writer, table, range(3))
    connect = new_connect(source(fluss.bootstrap, table, columns=["n"])).start()
    wait_for_rows(client, 3)
    connect.stop()
    write_bulk(writer, table, range(3, 1200))
    wait_until(lambda: writer.do("earliest", table) > 3, "the first segment to expire")
    connect.start()
    wait_until(lambda: numbers_of(rows_in(client))[-1] == 1199, "the last row")
    status, numbers = connect.status(), numbers_of(rows_in(client))
    assert "bucket 0: offsets 3 to" in connect.log
    assert numbers == sorted(set(numbers))
    assert len(numbers) + status["gap_offsets"] == 1200


def assert_each_once_in_order(client, count: int) -> None:
    rows = wait_for_rows(client, count)
    assert sorted(numbers_of(rows)) == list(range(count))
    for bucket in {row["_fluss_bucket"] for row in rows}:
        numbers = [row["n"] for row in rows if row["_fluss_bucket"] == bucket]
        assert numbers == sorted(numbers)


def test_leaders_move(fluss, writer, client, new_connect, table):
    replicated = {"table.replication.factor": 2}
    writer.do("create", table, columns=NUMBERS, buckets=4, bucket_key=["n"], properties=replicated)
    write_numbers(writer, table, range(100))
    connect = new_connect(source(fluss.bootstrap, table, include_metadata=True)).start()
    wait_for_rows(client, 100)
    fluss.tablet_servers[0].stop()
    try:
        write_numbers(writer, table, range(100, 200))
        assert_each_once_in_order(client, 200)
        connect.wait_for(state="running")
    finally:
        fluss.tablet_servers[0].start()
        writer.wait_for_servers()


def test_each_row_once_through_kills(fluss, writer, server, new_connect, table):
    writer.do("create", table, columns=NUMBERS, buckets=4, bucket_key=["n"])
    by_default = source(fluss.bootstrap, table, include_metadata=True)
    in_steps = source(fluss.bootstrap, table, include_metadata=True, batch_size=200)
    connect = new_connect(by_default).start()
    dice, rounds, each = random.Random(8), 12, 8000
    small_batches = {"client.writer.batch-size": "4kb", "client.writer.buffer.page-size": "4kb"}
    with ThreadPoolExecutor(1) as pool:
        for turn in range(rounds):
            rows = [[n] for n in range(turn * each, (turn + 1) * each)]
            if turn == rounds // 4:
                restart_fluss_with_a_backlog(fluss, writer, connect, table, rows)
                continue
            target = connect.status()["messages"] + dice.randrange(1, each // 2)
            writing = pool.submit(writer.do, "write", table, rows=rows, client=small_batches)
            wait_until(lambda at=target: connect.status()["messages"] >= at, "rows to flow")
            if turn % 3 != 0:
                server.restart(kill=True)
            if turn % 3 != 1:
                connect.connectors = [in_steps if turn % 2 else by_default]
                connect.restart(kill=True)
            writing.result()
            if turn == rounds // 2:
                # Killed, Fluss may lose rows of its own, and then uses their offsets again.
                wait_for_rows(server.login(), (turn + 1) * each)
                restart_fluss(fluss, writer)
    assert_each_once_in_order(server.login(), rounds * each)
    connect.wait_for(state="running", lag=0)


def restart_fluss_with_a_backlog(fluss, writer, connect, table: str, rows: list[list]) -> None:
    """The first rows answer a fetch that is in flight, and the others wait in the log."""
    connect.wait_for(state="running", lag=0)
    try:
        with frozen(connect.pid):
            for part in (rows[:100], rows[100:]):
                writer.do("write", table, rows=part)
            for node in fluss.tablet_servers:
                node.stop()
    finally:
        for node in fluss.tablet_servers:
            node.launch()
    for node in fluss.tablet_servers:
        node.wait_until_ready()
    writer.wait_for_servers()


def restart_fluss(fluss, writer) -> None:
    """One tablet server is killed, and comes back when ZooKeeper has forgotten it."""
    killed, stopped = fluss.tablet_servers
    killed.kill()
    stopped.stop()
    fluss.coordinator.stop()
    for node in (fluss.coordinator, stopped):
        node.start()
    writer.wait_for_servers(1)
    killed.start()
    writer.wait_for_servers()


@pytest.mark.slow
def test_the_benchmark_reports_and_cleans_up(tmp_path):
    real_fluss.install()
    command = [sys.executable, CHECKOUT / "bench" / "fluss.py", "--dir", tmp_path]
    command += ["--rows=5000", "--rounds=2", "--json"]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")}
    figures = json.loads(subprocess.check_output(command, env=environment))
    assert len(figures["rows_per_second"]) == len(figures["peak_mb"]) == 2
    assert list(tmp_path.iterdir()) == []
