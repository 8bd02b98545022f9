"""The sink `postgres`, against a real PostgreSQL."""

import json
import random
import socket
from collections.abc import Iterator
from contextlib import closing

import pytest

from harness import FULL, KIB, MIB
from harness.batch import Outgoing, numbered
from harness.connection import LOOPBACK
from harness.kafka_batch import SOME_TIME, Record
from harness.postgres import PASSWORD, USER, Database, Postgres, quoted
from harness.sinks import (
    DEAD_LETTER,
    KAFKA_TOPIC,
    SERVER_SETTINGS,
    dead_letters,
    manual_example,
    produce,
    sink,
)
from harness.waiting import wait_until
from harness.wire import pairs

pytestmark = pytest.mark.settings(SERVER_SETTINGS)


@pytest.fixture(scope="module")
def postgres() -> Iterator[Postgres]:
    with closing(Postgres()) as postgres:
        postgres.start()
        yield postgres


@pytest.fixture
def db(postgres: Postgres) -> Database:
    return postgres.new_database()


def into(db: Database, config: dict | None = None, **keys) -> dict:
    return sink("postgres", {"url": db.url(), "table": "events", **(config or {})}, **keys)


def fields_into(db: Database, config: dict | None = None, **keys) -> dict:
    return into(db, {"mode": "fields", **(config or {})}, **keys)


def objects(*values: object) -> list[bytes]:
    return [json.dumps(value).encode() for value in values]


def stored(db: Database, partition: int = 0, table: str = "events") -> list[bytes]:
    """The payloads in a column of bytea."""
    query = f"SELECT payload FROM {table} WHERE partition = {partition} ORDER BY message_offset"
    return [bytes.fromhex(payload[2:]) for payload in db.column(query)]


def positions(db: Database) -> list[int]:
    return db.column("SELECT next_offset FROM headrace_positions ORDER BY connector, partition")


def wait_for_positions(db: Database, *wanted: int) -> None:
    wait_until(lambda: positions(db) == list(wanted), f"the positions {wanted}")


def trigger(db: Database, body: str, *, at_commit: bool = False) -> None:
    db.run(
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN {body}; RETURN NEW; END $$;"
        "CREATE CONSTRAINT TRIGGER t AFTER INSERT ON events"
        f" {'INITIALLY DEFERRED' if at_commit else ''} FOR EACH ROW EXECUTE FUNCTION f()"
    )


# Exactly once.


def test_the_table_equals_the_topic_through_kills_of_all_three(server, db, new_connect):
    topic = server.login().make_topic(partitions=3)
    connect = new_connect(into(db, batch_length=3)).start()
    dice = random.Random(7)
    victims = (["connector"] * 8 + ["server"] * 3 + ["postgres"] * 2) * (5 if FULL else 1)
    dice.shuffle(victims)
    sent = [[], [], []]
    for victim in victims:
        client = server.login()
        goal = connect.status()["messages"] + dice.randrange(1, 100)
        for partition, payloads in enumerate(sent):
            batch = numbered(100, start=len(payloads), size=20 + partition)
            client.send(topic, batch, partition)
            payloads.extend(batch)
        wait_until(lambda goal=goal: connect.status()["messages"] >= goal, "some progress")
        if victim == "postgres":
            db.postgres.crash()
            db.postgres.start()
        else:
            (connect if victim == "connector" else server).restart(kill=True)
    wait_for_positions(db, *map(len, sent))
    assert [stored(db, partition) for partition in range(3)] == sent


def test_a_commit_in_doubt_neither_repeats_rows_nor_fences_its_owner(
    client, topic, db, new_connect
):
    db.run("CREATE TABLE events (n int)")
    trigger(db, "PERFORM pg_advisory_xact_lock(1)", at_commit=True)
    connect = new_connect(fields_into(db, {"timeout": "300ms"})).start()
    with db.holding("SELECT pg_advisory_xact_lock(1)"):
        client.send(topic, objects({"n": 1}))
        waiting = "query = 'COMMIT' AND wait_event = 'advisory'"
        wait_until(lambda: db.sink_sessions(waiting), "the commit to hang")
        connect.wait_for_log("did not answer within 300ms")
        connect.wait_for_log("headrace_positions: .* statement timeout")
    client.send(topic, objects({"n": 2}))
    wait_for_positions(db, 2)
    assert db.column("SELECT n FROM events ORDER BY n") == [1, 2]
    connect.wait_for(state="running", messages=1)  # the first commit was not heard of


def test_a_second_instance_fences_the_first_and_goes_on(client, db, new_connect):
    topic = client.make_topic(partitions=4)
    first = new_connect(into(db, batch_length=2)).start()
    sent = numbered(200)
    for partition in range(4):
        client.send(topic, sent[:100], partition)
    wait_until(lambda: first.status()["messages"], "the first to deliver")
    second = new_connect(into(db, batch_length=2)).start()
    wait_until(lambda: second.status()["splits"] == 4, "the second to take over")
    for partition in range(4):
        client.send(topic, sent[100:], partition)
    assert "another instance of this connector has taken over" in first.wait()
    wait_for_positions(db, 200, 200, 200, 200)
    assert [stored(db, partition) for partition in range(4)] == [sent] * 4
    second.wait_for(state="running")


def test_a_purged_topic_is_read_from_its_start(client, topic, db, new_connect):
    connect = new_connect(into(db, {"payload_type": "text"})).start()
    client.send(topic, [b"a", b"b"])
    connect.wait_for(messages=2)
    client.purge_topic(topic)
    client.send(topic, [b"c"])
    connect.wait_for(messages=3)
    connect.kill()
    client.purge_topic(topic)
    client.send(topic, [b"d", b"e", b"f"])
    connect.start().wait_for(messages=3)
    rows = db.rows("SELECT payload, message_offset FROM events ORDER BY payload")
    assert rows == list(zip("abcdef", [0, 1, 0, 0, 1, 2], strict=True))


@pytest.mark.parametrize("since", [[], [b"new", b"newer"]], ids=["idle", "refilled"])
def test_a_restore_to_before_the_position_ends_it_until_that_is_set_back(
    headrace, client, topic, db, new_server, new_connect, since
):
    client.send(topic, [b"saved"])
    headrace("backup saved")
    client.send(topic, [b"later"])
    connect = new_connect(into(db)).start()
    connect.wait_for(messages=2)
    connect.stop()
    restored = new_server(SERVER_SETTINGS)
    headrace("restore saved --data-dir", restored.data_dir)
    restored.start()
    for payload in since:
        restored.login().send(topic, [payload])
    said = new_connect(into(db), url=restored.url).run()
    assert "from 1 on are not those that it got; was the server restored" in said
    db.run("UPDATE headrace_positions SET next_offset = 1")
    restored.login().send(topic, [b"last"])
    new_connect(into(db), url=restored.url).start().wait_for(messages=len(since) + 1, lag=0)
    assert sorted(stored(db)) == sorted([b"saved", b"later", *since, b"last"])


def test_the_lag_grows_while_the_database_is_down(client, topic, postgres, db, new_connect):
    client.send(topic, [b"a"])
    connect = new_connect(into(db)).start()
    connect.wait_for(messages=1, lag=0)
    postgres.crash()
    try:
        client.send(topic, [b"b"])
        connect.wait_for(state="retrying", lag=1)
        client.send(topic, [b"c"])
        connect.wait_for(state="retrying", lag=2)
    finally:
        postgres.start()
    connect.wait_for(messages=3, lag=0)


def test_connectors_and_servers_keep_their_positions_apart(
    client, topic, db, new_server, new_connect
):
    other = new_server(SERVER_SETTINGS)
    other.start()
    other_client = other.login()
    other_client.send(other_client.make_topic(), [b"there"])
    client.send(topic, [b"here", b"too"])
    both = new_connect(into(db, name="a"), into(db, name="b")).start()
    elsewhere = new_connect(into(db, name="a"), url=other.url).start()
    for connect, name, count in (both, "a", 2), (both, "b", 2), (elsewhere, "a", 1):
        connect.wait_for(name, messages=count, failures=0)
    elsewhere.stop()
    assert sorted(stored(db)) == [b"here", b"here", b"there", b"too", b"too"]


def test_commits_are_synchronous_and_notices_are_logged(client, topic, db, new_connect):
    db.run("CREATE TABLE events (n int)")
    trigger(db, "RAISE NOTICE 'it is %', current_setting('synchronous_commit')", at_commit=True)
    client.send(topic, objects({"n": 1}))
    new_connect(fields_into(db)).start().wait_for_log("out: PostgreSQL: it is on\n")


# Whole messages.


def test_odd_names_and_values_stay_what_they_are(client, db, new_connect):
    schema, table = 'My "Schema".x', "Ta'ble\"; DROP TABLE kept; --\\ $1 é"
    db.run(f"CREATE SCHEMA {quoted(schema)}; CREATE TABLE kept ()")
    topic = client.make_topic("it's \\N \\. $1")
    texts = ["'); DROP TABLE kept; --", "\\.", "a\n\\.\nb", "\\N", "\t\r\n\\", "\\x00", "é" * MIB]
    headers = pairs({"a\\\t'": '"\n', "zero": "\0"})
    client.send(topic, [Outgoing(text.encode(), headers, id=2**128 - 1) for text in texts])
    config = {"schema": schema, "table": table, "payload_type": "text"}
    new_connect(into(db, config, topic="/".join(topic))).start().wait_for(messages=len(texts))
    columns = "stream, topic, id, headers->0->>'key' k, headers->0->>'value' v, payload"
    rows = db.rows(
        f"SELECT {columns} FROM {quoted(schema)}.{quoted(table)} ORDER BY message_offset"
    )
    assert rows == [(*topic, 2**128 - 1, "a\\\t'", '"\n', text) for text in texts]
    assert db.tables() == [table, "headrace_positions", "kept"]


def test_kafka_records_keep_their_keys_times_and_nulls(server, db, new_connect):
    every_byte = bytes(range(256))
    produce(server, [Record(every_byte, b"\0", ((b"h", None),)), Record(None, b""), Record(b"")])
    new_connect(into(db, {"table": "public.events"}, topic=KAFKA_TOPIC)).start().wait_for(
        messages=3
    )
    columns = "key, payload, (extract(epoch FROM time) * 1000)::bigint ms, headers"
    header = {"key_encoding": "utf-8", "key": "h", "encoding": None, "value": None}
    assert db.rows(f"SELECT {columns} FROM events ORDER BY message_offset") == [
        ("\\x00", "\\x" + every_byte.hex(), SOME_TIME, [header]),
        ("\\x", None, SOME_TIME, []),
        (None, "\\x", SOME_TIME, []),
    ]


@pytest.mark.parametrize(
    ("payload_type", "poison"),
    [
        ("text", {b"a\0b": "0x00", b"\xff": "0xff"}),
        (
            "jsonb",
            {b"{": "type json", b'"\\u0000"': "Unicode escape", b"[" * (100 * KIB): "stack depth"},
        ),
    ],
)
def test_poison_goes_to_the_dead_letters_once(client, topic, db, new_connect, payload_type, poison):
    good = [str(n).encode() for n in range(30)]
    client.send(topic, [*good[:11], *poison, *good[11:]])
    connect = new_connect(into(db, {"payload_type": payload_type}, dead_letter=DEAD_LETTER)).start()
    connect.wait_for(messages=30, dead_letters=len(poison), failures=0)
    connect.restart(kill=True)
    client.send(topic, [b"30"])
    connect.wait_for(messages=1)
    assert db.column("SELECT payload::text::int FROM events ORDER BY 1") == list(range(31))
    for (payload, reason), (sent, cause) in zip(dead_letters(client), poison.items(), strict=True):
        assert payload == sent
        assert cause in reason


def test_without_dead_letter_it_stops_and_the_position_stays(client, topic, db, new_connect):
    client.send(topic, [b"1", b"2", b"{", b"4"])
    connect = new_connect(into(db, {"payload_type": "jsonb"}))
    for _ in range(2):
        assert "offset 2: PostgreSQL: invalid input syntax for type json" in connect.run()
        assert db.column("SELECT payload FROM events ORDER BY 1") == [1, 2]
        assert positions(db) == [2]


# Fields.


def test_fields_fill_their_columns_and_the_rest_get_defaults(client, topic, db, new_connect):
    db.run(
        'CREATE TABLE "point" (n bigint GENERATED ALWAYS AS IDENTITY, "It\'s ""@"" é" text,'
        " exact numeric, tags text[], more jsonb, state text DEFAULT 'new', r int, object int)"
    )
    payloads = [b'{"exact": 12345678901234567890.123456789012345678900, "r": "7", "object": 8}']
    payloads += objects(
        {'It\'s "@" é': "'; --", "tags": ["a", "b,c"], "more": {"a": [1]}},
        {"state": "old"},
        {"state": None},
        {},
    )
    client.send(topic, payloads)
    new_connect(fields_into(db, {"table": "point"})).start().wait_for(messages=5)
    columns = '"It\'s ""@"" é", exact::text, tags, more, state, r + object'
    assert db.rows(f"SELECT {columns} FROM point ORDER BY n") == [
        (None, "12345678901234567890.123456789012345678900", None, None, "new", 15),
        ("'; --", None, ["a", "b,c"], {"a": [1]}, "new", None),
        (None, None, None, None, "old", None),
        (None, None, None, None, None, None),
        (None, None, None, None, "new", None),
    ]


def test_what_fits_no_row_is_a_dead_letter(server, client, db, new_connect):
    db.run("CREATE TABLE events (n int UNIQUE DEFERRABLE INITIALLY DEFERRED CHECK (n > 0))")
    poison = {
        b'{"n": 1}': "unique constraint",
        b'{"n": 0}': "check constraint",
        b'{"n": "x"}': "type integer",
        b'{"n": 3, "N": 3}': 'no column for the field "N"',
        b'[{"n": 3}]': "not an object",
        b'{"n": 3}, {"n": 4}': "not JSON",
        b"": "not JSON",
        None: "a tombstone has no fields",
    }
    produce(server, [Record(value, b"k") for value in (b'{"n":1}', *poison, b'{"n":2}')])
    connect = new_connect(fields_into(db, topic=KAFKA_TOPIC, dead_letter=DEAD_LETTER)).start()
    connect.wait_for(messages=2, dead_letters=len(poison), failures=0)
    assert db.column("SELECT n FROM events ORDER BY n") == [1, 2]
    for (_, reason), cause in zip(dead_letters(client), poison.values(), strict=True):
        assert cause in reason


def test_unknown_fields_may_be_ignored_until_they_get_a_column(client, topic, db, new_connect):
    db.run("CREATE TABLE events (a int DEFAULT 0)")
    connect = new_connect(fields_into(db, {"ignore_unknown_fields": True})).start()
    client.send(topic, objects({"b": 1}))
    connect.wait_for(messages=1)
    db.run("ALTER TABLE events ADD b int")
    client.send(topic, objects({"b": 2, "a": 1}))
    connect.wait_for(messages=2, failures=0)
    assert db.rows("SELECT a, b FROM events ORDER BY a") == [(0, None), (1, 2)]


@pytest.mark.parametrize("keys", [["id"], ["id", "Part"]])
def test_upserts_and_tombstones_leave_the_last_state_of_each_key(server, db, new_connect, keys):
    db.run(
        'CREATE TABLE events (id int, "Part" text, v int, note text, kept int DEFAULT -1,'
        f" UNIQUE ({', '.join(map(quoted, keys))}))"
    )
    dice, records, state = random.Random(3), [], {}
    for step in range(400):
        number = dice.randrange(20)
        key = {"id": number, "Part": "p"}
        if dice.random() < 0.15:
            is_plain = len(keys) == 1 and step % 2
            records.append(Record(None, *objects(number if is_plain else key)))
            state.pop(number, None)
            continue
        row = {"v": step} | dice.choice([{}, {}, {"note": "n"}, {"kept": step}])
        records.append(Record(*objects(key | row)))
        kept = row.get("kept", state[number][3] if number in state else -1)
        state[number] = number, step, row.get("note"), kept
    produce(server, records)
    config = {"key_columns": keys, "delete_on_tombstone": True}
    new_connect(fields_into(db, config, topic=KAFKA_TOPIC)).start().wait_for(messages=400)
    assert db.rows("SELECT id, v, note, kept FROM events ORDER BY id") == sorted(state.values())


def test_an_upsert_refuses_what_names_no_row(server, client, db, new_connect):
    db.run("CREATE TABLE events (id int UNIQUE)")
    poison = [Record(b"{}"), Record(b'{"id":null}'), Record(None), Record(None, b'{"other":1}')]
    produce(server, [Record(b'{"id":1}'), *poison, Record(b'{"id":1}')])
    config = {"key_columns": "id", "delete_on_tombstone": True, "ignore_unknown_fields": True}
    connect = new_connect(fields_into(db, config, topic=KAFKA_TOPIC, dead_letter=DEAD_LETTER))
    connect.start().wait_for(messages=2, dead_letters=4)
    assert db.column("SELECT id FROM events") == [1]
    assert all("key" in reason for _, reason in dead_letters(client))


def test_the_manuals_example(client, db, new_connect):
    db.run(manual_example("sql", "CREATE TABLE orders"))
    db.run(manual_example("sql", "CREATE TABLE headrace_positions"))
    orders = objects({"id": 7, "total": 1}, {"id": 7, "total": 19.5})
    client.send(client.make_topic("orders"), orders)
    environment = {"DATABASE_URL": db.url(USER), "DATABASE_PASSWORD": PASSWORD}
    connect = new_connect(config=manual_example("yaml", "sink: postgres"), environment=environment)
    connect.start()
    wait_for_positions(db, 2, 2)
    assert db.rows("SELECT id, total FROM orders") == [(7, 19.5)]
    assert db.column("SELECT payload->'total' FROM order_log ORDER BY message_offset") == [1, 19.5]


# Faults.


def test_check_changes_nothing_and_fences_nobody(client, topic, db, new_connect):
    client.send(topic, [b"one"])
    new_connect(into(db)).run("--check", code=0)
    assert db.tables() == []
    running = new_connect(into(db)).start()
    running.wait_for(messages=1)
    before = db.rows("SELECT * FROM headrace_positions")
    new_connect(into(db)).run("--check", code=0)
    assert db.rows("SELECT * FROM headrace_positions") == before
    client.send(topic, [b"two"])
    running.wait_for(messages=2, failures=0)


def test_what_is_missing_or_forbidden_is_found_at_the_start(topic, db, new_connect):
    db.run(
        "CREATE TABLE events (id int); CREATE TABLE shut (id int); REVOKE ALL ON shut FROM loader"
    )
    for config, cause in [
        ({"table": "Events", "create_table": False}, 'there is no table "Events"'),
        ({"table": "nowhere.events"}, 'schema "nowhere" does not exist'),
        ({}, 'column "stream" of relation "events" does not exist'),
        ({"mode": "fields", "table": "public.other"}, 'no table "other" in the schema public'),
        ({"mode": "fields", "key_columns": "ID"}, 'no column "ID"'),
        ({"mode": "fields", "key_columns": "id"}, "no unique or exclusion constraint"),
        ({"mode": "fields", "table": "shut"}, "permission denied for table shut"),
        ({"url": db.url() + "x"}, f'database "{db.name}x" does not exist'),
        ({"url": db.url(f"{USER}:Walnut")}, "password authentication failed"),
        ({"password": "Walnut"}, "password authentication failed"),
        ({"url": db.url(USER)}, "no password supplied"),
    ]:
        for flags in [], ["--check"]:
            log = new_connect(into(db, config), config={"log_level": "debug"}).run(*flags)
            assert cause in log
            assert "Walnut" not in log
            assert PASSWORD not in log
    assert db.tables() == ["events", "shut"]


def test_wrong_settings_are_refused_without_the_password(topic, db, new_connect):
    for config, cause in [
        ({"url": db.url(f"{USER}:Walnut%zz")}, "url: libpq cannot read it"),
        (
            {"url": f"host={LOOPBACK} port={db.postgres.port} password=a Walnut"},
            "url: libpq cannot",
        ),
        ({"url": db.url(f"{USER}:a@Walnut")}, "url: write @, / and ?"),
        ({"url": db.url(f"{USER}:Walnut/a")}, "url: write @, / and ?"),
        ({"table": "t" * 64}, "table: a table's or schema's name has 1 to 63 bytes"),
        ({"key_columns": "id"}, "key_columns: it needs `mode: fields`"),
        ({"mode": "fields", "delete_on_tombstone": True}, "it needs `key_columns`"),
    ]:
        log = new_connect(into(db, config)).run(code=2)
        assert "connect.yaml:" in log
        assert cause in log
        assert "Walnut" not in log


def test_faults_of_the_database_are_retried_and_blame_no_message(client, topic, db, new_connect):
    db.run("CREATE TABLE events (n int)")
    config = {"timeout": "200ms"}
    connect = new_connect(fields_into(db, config, dead_letter=DEAD_LETTER)).start()
    wait_until(lambda: connect.status()["splits"], "it to open")
    trigger(db, "RAISE 'not now'")
    client.send(topic, objects({"n": 1}))
    connect.wait_for_log("not now")
    db.run(f"REVOKE INSERT ON events FROM {USER}; DROP TRIGGER t ON events")
    connect.wait_for_log("permission denied")
    with db.holding("LOCK events"):
        db.run(f"GRANT INSERT ON events TO {USER}")
        connect.wait_for_log("statement timeout")
    connect.wait_for(messages=1)
    db.postgres.crash()
    client.send(topic, objects({"n": 2}))
    connect.wait_for_log("Connection refused")
    status = connect.wait_for(state="retrying")
    db.postgres.start()
    connect.wait_for(messages=2, dead_letters=0)
    assert db.column("SELECT n FROM events ORDER BY n") == [1, 2]
    assert PASSWORD not in f"{connect.log} {status}"


def test_a_stop_does_not_wait_for_a_database_that_is_silent(client, topic, db, new_connect):
    connect = new_connect(into(db, {"timeout": "1h"})).start()
    wait_until(lambda: connect.status()["splits"], "it to open")
    with db.frozen_sink_sessions():
        client.send(topic, [b"one"])
        client.flush(topic)
        connect.wait_for(lag=1)
        connect.stop()
    connect.start().wait_for(messages=1)
    assert stored(db) == [b"one"]


def test_connecting_is_bounded(topic, new_connect):
    with socket.create_server((LOOPBACK, 0)) as silent:
        url = f"postgres://{USER}@{LOOPBACK}:{silent.getsockname()[1]}/db"
        connect = new_connect(sink("postgres", {"url": url, "table": "t", "timeout": "100ms"}))
        assert "PostgreSQL did not answer within 100ms" in connect.run("--check")
