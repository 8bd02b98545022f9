"""The source `fluss` against a server that can lie. tests/interop/fluss has the real one."""

import json
import math
import random
import re
import struct
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from harness import CHECKOUT, fake_fluss
from harness.fake_fluss import (
    TIME_MS,
    FakeFluss,
    arrow,
    arrow_of,
    batch,
    message,
    rows,
    seal,
    tiered,
)
from harness.fluss_source import messages_in, rows_in, source, wait_for_rows
from harness.library import sanitizer_flags
from harness.waiting import wait_until
from harness.wire import TopicPath

MB = 1_000_000
MANUAL = CHECKOUT / "docs" / "fluss.md"


@pytest.fixture
def fluss():
    with FakeFluss(buckets=2) as fake:
        yield fake


@pytest.fixture
def start(fluss, new_connect):
    return lambda **config: new_connect(source(fluss.bootstrap, "t", **config)).start()


# TSan keeps several bytes of its own for each of the program's.
MEMORY_FACTOR = 6 if "-fsanitize=thread" in sanitizer_flags() else 1


def peak_memory(connect) -> int:
    status = Path(f"/proc/{connect.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024


def records(data: bytes) -> bytes:
    return message((8, data))


def test_each_codec_and_each_version_of_the_header(fluss, start, client):
    for version in range(3):
        for codec in ("zstd", "lz4", None):
            fluss.buckets[0].append(10, codec, version=version)
    start()
    assert wait_for_rows(client, 90) == rows(range(90))


def test_it_keeps_its_connections_and_its_schema(fluss, start, client):
    start()
    for count in range(1, 6):
        fluss.buckets[0].append(1)
        wait_for_rows(client, count)
    assert fluss.calls.count(fake_fluss.VERSIONS) == 2
    assert fake_fluss.SCHEMA not in fluss.calls


def test_columns_are_pushed_down_in_the_tables_order(fluss, start, client):
    fluss.columns = {"a": {"type": "DATE"}, "n": {"type": "BIGINT"}, "b": {"type": "DATE"}}
    fluss.columns["text"] = {"type": "STRING"}
    projected = bytearray(batch(range(2)))
    projected[21] ^= 1  # the server leaves the checksum of the whole batch
    fluss.buckets[0].batches.append((range(2), bytes(projected)))
    start(columns=["text", "n"])
    assert [list(row.items()) for row in wait_for_rows(client, 2)] == [
        [("text", f"row {n}"), ("n", n)] for n in range(2)
    ]
    probe, *reads = fluss.projections
    assert (probe, set(map(tuple, reads))) == (None, {(1, 3)})


def test_doubles_have_the_fewest_digits_that_read_back(fluss, start, client):
    dice = random.Random(1)
    values = [dice.random() * 10 ** dice.randint(-20, 20) for _ in range(20000)]
    values += [round(dice.uniform(-1000, 1000), dice.randint(0, 6)) for _ in range(5000)]
    values += [2.0**exponent for exponent in range(-46, 60)]
    fluss.columns = {"x": {"type": "DOUBLE"}}
    data = seal(0, len(values), arrow(pa.record_batch({"x": values})))
    fluss.buckets[0].batches.append((range(len(values)), data))
    start().wait_for(messages=len(values))
    texts = [json.loads(each.payload, parse_float=Decimal)["x"] for each in messages_in(client)]
    assert texts == [Decimal(repr(value)) for value in values]


def test_keys_that_are_not_finite_stay_apart(fluss, start, client):
    double = {"type": "DOUBLE"}
    fluss.columns = {"m": {"type": "MAP", "key_type": double, "value_type": double}}
    pairs = [(math.nan, 1.0), (math.inf, 2.0), (-math.inf, math.inf), (0.5, math.nan)]
    column = pa.array([pairs], pa.map_(pa.float64(), pa.float64()))
    fluss.buckets[0].batches.append((range(1), seal(0, 1, arrow(pa.record_batch({"m": column})))))
    start()
    expected = {"NaN": 1.0, "Infinity": 2.0, "-Infinity": None, "0.5": None}
    assert wait_for_rows(client, 1) == [{"m": expected}]


def flipped(data: bytes, at: int) -> bytes:
    return data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :]


def inflating_to(size: int) -> bytes:
    """The buffer of five numbers claims another size."""
    data = arrow_of(rows(range(5, 10)))
    claim = struct.pack("<q", 40) + b"\x28\xb5\x2f\xfd"
    assert data.count(claim) == 1
    return seal(5, 5, data.replace(claim, struct.pack("<q", size) + claim[8:]))


def with_wild_string_offset() -> bytes:
    data = arrow_of(rows(range(5, 10)), None)
    offsets = struct.pack("<6i", 0, 5, 10, 15, 20, 25)
    assert data.count(offsets) == 1
    return seal(5, 5, data.replace(offsets, offsets[:-4] + struct.pack("<i", 2**30)))


NEXT = batch(range(5, 10))
BAD_ANSWERS = {
    "a batch is cut short": records(NEXT[:-9]),
    "of its 2147483659 bytes": records(NEXT[:8] + struct.pack("<i", 2**31 - 1) + NEXT[12:]),
    "shorter than its header": records(NEXT[:8] + struct.pack("<i", 3) + bytes(3)),
    "fails its checksum": records(flipped(NEXT, len(NEXT) - 20)),
    "unknown format 64": records(flipped(NEXT, 12)),
    "claims to start at offset 69": records(flipped(NEXT, 0)),
    "claims to start at offset 4": records(b"\x04" + NEXT[1:]),
    "end before the offset": records(batch(range(5))),
    "Arrow metadata is damaged": records(seal(5, 5, arrow_of(rows(range(5)))[:60])),
    "does not match its schema": records(seal(5, 6, arrow_of(rows(range(5))))),
    'column "text" is damaged': records(with_wild_string_offset()),
    "zstd data is damaged": records(inflating_to(50 * MB)),
    "decompresses to more than": records(inflating_to(2**40)),
    "names no tiered segment": tiered("/nowhere"),
    "error 10: the disk has failed": message((3, 10), (4, "the disk has failed\n\tat a.Stack")),
}


def test_a_bad_answer_holds_up_only_its_bucket(fluss, start, client):
    fluss.buckets = [fake_fluss.Bucket() for _ in range(len(BAD_ANSWERS) + 1)]
    *victims, other = fluss.buckets
    for victim in victims:
        victim.append(5)
    connect = start()
    before = wait_for_rows(client, 5 * len(victims))
    memory = peak_memory(connect)
    for number, (reason, answer) in enumerate(BAD_ANSWERS.items()):
        victims[number].instead = answer
        connect.wait_for_log(rf"bucket {number}: offset 5: .*{re.escape(reason)}")
    assert "a.Stack" not in connect.log
    assert peak_memory(connect) < memory + 40 * MB * MEMORY_FACTOR
    other.append(3)
    assert wait_for_rows(client, len(before) + 3) == before + rows(range(3))
    status = connect.wait_for(state="degraded", faulty_parts=len(victims))
    assert re.match(r"bucket \d+: offset 5: ", status["error"])

    connect.kill()
    for victim in victims:
        victim.append(5)
        victim.instead = None
    connect.start()
    expected = rows(range(10)) * len(victims) + rows(range(3))
    assert wait_for_rows(client, len(expected)) == expected
    connect.wait_for(state="running", lag=0)


def test_a_wrong_base_offset_is_seen_after_a_restart(fluss, start, client):
    bucket = fluss.buckets[0]
    bucket.append(5)
    connect = start()
    wait_for_rows(client, 5)
    connect.kill()
    bucket.batches.append((range(5, 10), b"\x04" + NEXT[1:]))
    connect.start().wait_for_log("bucket 0: offset 5: the next batch claims to start at offset 4")
    bucket.batches[1] = (range(5, 10), NEXT)
    assert wait_for_rows(client, 10) == rows(range(10))


def test_a_wrong_base_offset_is_seen_in_a_batch_that_was_read_in_part(fluss, start, client):
    bucket, values = fluss.buckets[0], rows(range(10))
    values[7]["text"] = "\x01" * 200_000
    second = seal(5, 5, arrow_of(values[5:]))
    bucket.batches = [(range(5), batch(range(5))), (range(5, 10), second)]
    connect = start(max_batch_size="1MiB")
    connect.wait_for_log("bucket 0: offset 7: a row's JSON takes more")
    connect.stop()
    bucket.batches[1] = (range(5, 10), b"\x04" + second[1:])
    connect.connectors = [source(fluss.bootstrap, "t")]
    connect.start().wait_for_log("bucket 0: offset 7: the next batch claims to start at offset 4")
    bucket.batches[1] = (range(5, 10), second)
    assert wait_for_rows(client, 10) == values


def test_a_projected_batch_that_claims_no_rows_is_not_passed(fluss, start, client):
    bucket, sound = fluss.buckets[0], batch(range(1))
    bucket.batches.append((range(1), sound[:44] + bytes(4) + sound[48:]))
    bucket.append(1)
    start(columns=["n", "text"]).wait_for_log("bucket 0: offset 0: a batch claims to have no rows")
    bucket.batches[0] = (range(1), sound)
    assert wait_for_rows(client, 2) == rows(range(2))


@pytest.mark.parametrize("error_ms", [-(2**40), -1, 2**40])
def test_a_wrong_time_is_not_taken_for_lost_rows(fluss, start, client, error_ms):
    bucket = fluss.buckets[0]
    bucket.append(5)
    wrong = NEXT[:13] + struct.pack("<q", TIME_MS + error_ms) + NEXT[21:]
    bucket.batches.append((range(5, 10), wrong))
    connect = start()
    wait_for_rows(client, 10)
    connect.stop()
    bucket.batches[1] = (range(5, 10), NEXT)
    bucket.append(1)
    connect.start()
    assert wait_for_rows(client, 11) == rows(range(11))
    assert connect.status()["gaps"] == 0


def test_a_string_is_not_escaped_beyond_the_limit(fluss, start):
    connect = start(max_batch_size="16MiB")
    connect.wait_for(state="running")
    memory = peak_memory(connect)
    data = seal(0, 1, arrow_of([{"n": 0, "text": "\x01" * 15 * MB}]))
    fluss.buckets[0].batches.append((range(1), data))
    connect.wait_for_log("bucket 0: offset 0: a row's JSON takes more than")
    assert peak_memory(connect) < memory + 40 * MB * MEMORY_FACTOR


def reframed(reply: bytes, body: bytes) -> bytes:
    return struct.pack(">i", len(body) + 5) + reply[4:9] + body


BAD_REPLIES = {
    "in the middle of a reply": lambda reply: reply[:-3],
    "4294967280 bytes is too large": lambda reply: b"\xff\xff\xff\xf0" + reply[4:],
    "it is no valid FetchReply": lambda reply: reframed(reply, reply[9:-3]),
    "it answers no request": lambda reply: flipped(reply, 5),
    "leaves the bucket out": lambda reply: reframed(reply, b""),
    "too many parts": lambda reply: reframed(reply, b"\x78\x00" * 2 * MB),
    "no answer within": lambda _: b"",
}


@pytest.mark.parametrize("reason", BAD_REPLIES)
def test_a_bad_reply_names_the_bucket_and_moves_nothing(fluss, start, client, reason):
    fluss.buckets[1].append(5)
    connect = start(poll_timeout="500ms")
    wait_for_rows(client, 5)
    fluss.tamper = BAD_REPLIES[reason]
    fluss.buckets[1].append(5)
    connect.wait_for_log(rf"bucket 1: offset 5: .*{reason}")
    assert rows_in(client) == rows(range(5))
    fluss.tamper = None
    assert wait_for_rows(client, 10) == rows(range(10))
    connect.wait_for(state="running")


def append_bulk(bucket: fake_fluss.Bucket, size: int) -> None:
    row = {"n": bucket.end, "text": "x" * size}
    numbers = range(bucket.end, bucket.end + 1)
    bucket.batches.append((numbers, seal(numbers.start, 1, arrow_of([row], None))))


def test_a_batch_over_the_limit_waits_for_a_higher_one(fluss, start, client):
    append_bulk(fluss.buckets[0], 6 * MB)
    fluss.buckets[1].append(3)
    connect = start(max_batch_size="1MiB")
    connect.wait_for_log("bucket 0: offset 0: .* too large for max_batch_size")
    assert wait_for_rows(client, 3) == rows(range(3))
    connect.connectors = [source(fluss.bootstrap, "t")]
    connect.restart()
    assert len(wait_for_rows(client, 4)[0]["text"]) == 6 * MB


def test_a_busy_bucket_does_not_starve_one_with_large_batches(fluss, start):
    for _ in range(8):
        append_bulk(fluss.buckets[0], 1100_000)
    append_bulk(fluss.buckets[1], 1100_000)
    connect = start(verbose_logging=True)
    assert connect.wait_for(messages=9)["failures"] == 0
    connect.wait_for_log("bucket 0: read offsets 7")
    assert re.findall(r"bucket (\d): read", connect.log)[:2] == ["0", "1"]


def test_expired_offsets_are_counted_and_passed(fluss, start, client):
    fluss.buckets[0].append(5)
    fluss.buckets[0].append(5)
    fluss.buckets[0].earliest = 5
    connect = start(starting_offset=0)
    assert wait_for_rows(client, 5) == rows(range(5, 10))
    status = connect.wait_for(gaps=1, gap_offsets=5)
    assert "bucket 0: offsets 0 to 4 expired" in status["last_gap"]


def test_an_offset_beyond_the_end_is_waited_for(fluss, start, client):
    connect = start(starting_offset=3)
    connect.wait_for_log("bucket 0: offset 3: the offset is not in Fluss's log")
    fluss.buckets[0].append(5)
    assert wait_for_rows(client, 2) == rows([3, 4])


@pytest.mark.parametrize(("new_rows", "is_down"), [(0, False), (4, False), (5, True), (8, False)])
def test_rows_that_reuse_lost_offsets_are_read(fluss, start, client, new_rows, is_down):
    """Fluss has lost five rows, and has fewer, as many or more in their place."""
    bucket = fluss.buckets[0]
    bucket.append(5)
    bucket.append(5)
    connect = start(poll_interval="20ms")
    wait_for_rows(client, 10)
    if is_down:
        connect.kill()

    def rewritten(offsets: range) -> list[tuple[range, bytes]]:
        data = [seal(n, 1, arrow_of(rows([100 + n])), time_ms=TIME_MS + n) for n in offsets]
        return [(range(n, n + 1), each) for n, each in zip(offsets, data, strict=True)]

    fluss.crash(0, bucket.batches[:1] + rewritten(range(5, 5 + new_rows)))
    if is_down:
        connect.start()
    if new_rows != 4:  # that log ends where the last row was, which may yet come
        connect.wait_for(gaps=1)
    bucket.batches += rewritten(range(bucket.end, 15))
    assert wait_for_rows(client, 20) == rows(range(10)) + rows(range(105, 115))
    assert "bucket 0: Fluss has lost offsets 5 to 9" in connect.wait_for(gaps=1)["last_gap"]


def test_latest_sees_a_loss_before_its_first_row(fluss, start, client):
    for bucket in fluss.buckets:
        bucket.append(5)
        bucket.append(5)
    connect = start(starting_offset="latest")
    connect.wait_for(state="running")
    connect.kill()
    later = seal(5, 10, arrow_of(rows(range(105, 115))), time_ms=TIME_MS + 1)
    fluss.crash(1, [fluss.buckets[1].batches[0], (range(5, 15), later)])
    connect.start()
    assert "bucket 1: Fluss has lost offsets 5 to 9" in connect.wait_for(gaps=1)["last_gap"]
    assert wait_for_rows(client, 10) == rows(range(105, 115))


@pytest.mark.parametrize(("start_at", "first"), [("Earliest", 0), ("LATEST", 5)])
def test_a_config_as_people_write_it(fluss, new_connect, server, client, start_at, first):
    text = f"""\ufefflog_level: Info
connectors:
  - name: rows
    source: Fluss
    topic: lake/rows
    config:
      bootstrap_servers: {fluss.bootstrap}
      database: fluss
      table: t
      starting_offset: {start_at}
      batch_size: Unlimited
      max_batch_size: 10 MiB
      metadata_interval: 7 days
      verbose_logging: FALSE
"""
    url = f"{server.url}?reconnection_retries=Unlimited"
    fluss.buckets[0].append(5)
    new_connect(url=url, config=text.replace("\n", "\r\n")).start().wait_for(state="running")
    fluss.buckets[0].append(2)
    assert wait_for_rows(client, 7 - first) == rows(range(first, 7))


def test_refused_sends_and_kills_lose_and_repeat_no_row(fluss, start, server):
    fluss.buckets[0].append(5)
    connect = start()
    wait_for_rows(server.login(), 5)
    server.settings["storage.min_free"] = 2**60
    server.restart(kill=True)
    fluss.buckets[0].append(5)
    wait_until(lambda: "storage.min_free" in (connect.status()["error"] or ""), "a refused send")
    connect.restart(kill=True)
    del server.settings["storage.min_free"]
    server.restart()

    client = server.login()
    for count in range(10, 40, 5):
        wait_for_rows(client, count)
        fluss.buckets[0].append(5)
        connect.restart(kill=True)
    assert wait_for_rows(client, 40) == rows(range(40))


def test_another_name_starts_anew(fluss, start, client):
    fluss.buckets[0].append(5)
    connect = start(starting_offset=999)
    connect.wait_for_log("bucket 0: offset 999: the offset is not in Fluss's log")
    connect.connectors = [source(fluss.bootstrap, "t", starting_offset=3) | {"name": "again"}]
    connect.restart()
    assert wait_for_rows(client, 2) == rows([3, 4])


def test_a_dropped_table_is_waited_for_through_a_restart_of_the_server(fluss, start, server):
    connect = start(metadata_interval="100ms")
    connect.wait_for(state="running")
    fluss.has_table = False
    connect.wait_for(state="degraded")
    server.restart()
    connect.wait_for_log("it does not exist; trying again")
    fluss.buckets[0].append(2)
    fluss.has_table = True
    assert wait_for_rows(server.login(), 2) == rows(range(2))


def test_more_partitions_come_and_go_than_a_topic_has_positions(fluss, start):
    """A partition of the topic keeps 4,096."""
    fluss.buckets, fluss.partitions = fluss.buckets[:1], {}
    fluss.buckets[0].append(1)
    connect = start(metadata_interval="100ms")
    for first in range(0, 4500, 1500):
        fluss.partitions = {n: f"hour-{n}" for n in range(first, first + 1500)}
        connect.wait_for(state="running", messages=first + 1500, splits=1500)
    assert connect.status()["failures"] == 0


def test_a_partition_that_one_listing_lacks_keeps_its_position(fluss, start, client):
    fluss.partitions = {1: "mon"}
    fluss.buckets[0].append(2)
    start(metadata_interval="100ms")
    wait_for_rows(client, 2)
    fluss.next_listings = [{}, fluss.partitions]
    wait_until(lambda: not fluss.next_listings, "both listings")
    fluss.buckets[0].append(1)
    assert wait_for_rows(client, 3) == rows(range(3))


def test_a_partition_that_is_replaced_between_two_listings_is_reported(fluss, start, client):
    fluss.partitions = {1: "mon"}
    fluss.buckets[0].append(2)
    connect = start(metadata_interval="100ms")
    wait_for_rows(client, 2)
    fluss.partitions = {2: "mon"}
    assert wait_for_rows(client, 4) == rows(range(2)) * 2
    assert "the partition was dropped and created again" in connect.status()["last_gap"]


def test_a_partition_that_returns_has_dead_letters_of_its_own(fluss, new_connect):
    fluss.partitions = {1: "mon"}
    too_hard = arrow_of([{"n": 0, "text": "a" * 50 + "!"}])
    fluss.buckets[0].batches.append((range(1), seal(0, 1, too_hard)))
    connector = source(fluss.bootstrap, "t", metadata_interval="100ms")
    steps = [{"delete_fields": [{"value_regex": "^(a+)+$"}]}]
    connect = new_connect(connector | {"transforms": steps, "dead_letter": "lake/dead"}).start()
    connect.wait_for(dead_letters=1)
    fluss.partitions = {}
    connect.wait_for(splits=0)
    fluss.partitions = {2: "mon"}
    connect.wait_for(dead_letters=2)


def test_latest_does_not_run_before_every_start_is_stored(fluss, start, client):
    fluss.buckets[0].append(5)
    fluss.has_leader = False
    connect = start(starting_offset="latest")
    connect.wait_for_log("no leader has told its latest offset")
    fluss.has_leader = True
    connect.wait_for(state="running")
    connect.kill()
    fluss.buckets[0].append(2)
    connect.start()
    assert wait_for_rows(client, 2) == rows([5, 6])


def test_rows_that_fluss_does_not_send_are_reported(fluss, start):
    fluss.buckets[0].append(5)
    fluss.buckets[0].instead = b""
    connect = start()
    connect.wait_for_log(
        "bucket 0: offset 0: Fluss sends no rows, though the log goes on to offset 5"
    )
    assert connect.status()["lag"] == 5


def test_a_tiered_segment_that_is_missing_or_cut_short(fluss, start, client, tmp_path):
    fluss.buckets[0].instead = tiered(f"file:{tmp_path}", ("one", 0, 10))
    connect = start()
    connect.wait_for_log("bucket 0: offset 0: the tiered segment .*/one/0{20}.log: open: No such")
    segment, content = tmp_path / "one" / f"{0:020}.log", batch(range(5)) + NEXT
    segment.parent.mkdir()
    segment.write_bytes(content[:-1])
    connect.wait_for_log("bucket 0: offset 5: the tiered segment .*: it is cut short")
    assert wait_for_rows(client, 5) == rows(range(5))
    segment.write_bytes(content)
    assert wait_for_rows(client, 10) == rows(range(10))


@pytest.mark.parametrize(
    ("member", "value", "reason"),
    [
        ("instead", tiered("s3://key:hush@bucket/log", ("one", 0, 9)), 'in "s3" storage'),
        ("instead", message((3, fake_fluss.DENIED), (4, "may not READ")), "may not READ"),
        ("columns", {"v": {"type": "VARIANT"}}, 'column "v": the type "VARIANT" is not supported'),
        ("properties", {"table.log.format": "ORC"}, 'the log format "ORC" is not supported'),
    ],
)
def test_what_cannot_be_read_fails_at_the_start(fluss, new_connect, member, value, reason):
    setattr(fluss.buckets[1] if member == "instead" else fluss, member, value)
    connect = new_connect(source(fluss.bootstrap, "t"))
    for flags in ([], ["--check"]):
        log = connect.run(*flags)
        assert reason in log
        assert "rows: running" not in log
        assert "hush" not in log


def test_an_object_store_is_warned_of_and_fails_once_it_is_needed(fluss, start, client):
    fluss.remote_directory = "oss://bucket/fluss"
    fluss.buckets[0].append(1)
    connect = start()
    wait_for_rows(client, 1)
    assert "will fail if it falls behind" in connect.log
    fluss.buckets[0].instead = tiered("oss://bucket/fluss/log", ("one", 0, 9))
    assert 'bucket 0: offset 1: Fluss keeps its tiered segments in "oss"' in connect.wait()


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"payload_format": "arrow_ipc"}, "payload_format: arrow_ipc is not supported"),
        ({"table_type": "kv"}, "table_type"),
        ({"starting_offset": "-1"}, "must be earliest, latest or an offset"),
        ({"sasl_username": "ann"}, "needs sasl_password"),
        ({"sasl_password": "hush"}, "needs sasl_username"),
        ({"bootstrap_servers": "no-port"}, "address 1 is not HOST:PORT"),
        ({"bootstrap_servers": ["one:1", "ann:hush"]}, "address 2 is not HOST:PORT"),
        ({"bootstrap_servers": "fluss://ann:hush@127.0.0.1"}, "not a URL"),
        ({"bootstrap_servers": "ann:hush@127.0.0.1:9123"}, "not a URL"),
        ({"poll_interval": "soon"}, "poll_interval"),
    ],
)
def test_a_wrong_config_is_refused(fluss, new_connect, config, reason):
    log = new_connect(source(fluss.bootstrap, "t", **config)).run(code=2)
    assert reason in log
    assert "hush" not in log


def test_a_columns_name_is_taken_as_it_is(fluss, start, client):
    fluss.columns = {"a,b": {"type": "BIGINT"}, " c": {"type": "STRING"}}
    fluss.buckets[0].append(1)
    start(columns=["a,b", " c"])
    assert wait_for_rows(client, 1) == [{"a,b": 0, " c": "row 0"}]


def test_a_column_cannot_be_named_twice(fluss, new_connect):
    connect = new_connect(source(fluss.bootstrap, "t", columns=["n", "n"]))
    assert '"n" is named twice' in connect.run()


def test_a_check_changes_nothing_and_passes_a_dead_bootstrap_server(
    fluss, new_connect, client, refusing
):
    fluss.buckets[0].append(5)
    assert "Connection refused" in new_connect(source(refusing, "t")).run("--check")
    connector = source([refusing, fluss.bootstrap], "t", starting_offset="latest")
    new_connect(connector).run("--check", code=0)
    assert client.streams() == []


def test_the_manuals_example(fluss, new_connect, client):
    config, row = re.findall(r"```(?:yaml|json)\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    fluss.columns = {
        "id": {"type": "BIGINT"},
        "price": {"type": "DECIMAL", "precision": 10, "scale": 2},
        "tags": {"type": "ARRAY", "element_type": {"type": "STRING"}},
    }
    price = pa.array([Decimal("4.50")], pa.decimal128(10, 2))
    data = arrow(pa.record_batch({"id": [17], "price": price, "tags": [["tea"]]}))
    fluss.buckets[1].batches.append((range(1), seal(0, 1, data)))
    new_connect(config=config.replace("127.0.0.1:9123", fluss.bootstrap)).start()
    assert wait_for_rows(client, 1, TopicPath("shop", "orders")) == [json.loads(row)]
