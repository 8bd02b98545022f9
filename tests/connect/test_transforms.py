"""Transforms, as a sink applies them."""

import json
import random
import time
import uuid
from collections.abc import Callable
from datetime import datetime

import pytest

from harness.waiting import wait_until

ITEM = """connectors:
  - name: a
    sink: stdout
    topic: shop/orders
    dead_letter: shop/dead
    config: {format: payload}
    transforms:
"""


@pytest.fixture
def transform(new_connect, client, orders) -> Callable[..., list[str]]:
    """Takes the YAML of the list and payloads. Gives those that are no dead letters."""

    def apply(steps: str, *payloads: str | bytes) -> list[str]:
        client.send(orders, [each.encode() if isinstance(each, str) else each for each in payloads])
        connect = new_connect(config=f"{ITEM}      {steps}", environment={"N": "5"}).start()

        def handled() -> int:
            status = connect.status()
            return status["messages"] + status["dead_letters"]

        wait_until(lambda: handled() == len(payloads), "every payload")
        connect.stop()
        return connect.output.decode().split("\n")[:-1]

    return apply


def test_they_run_in_order_and_any_number_of_times(transform):
    steps = """[add_fields: {a: 1}, rename_fields: {a: b}, add_fields: {a: 2},
        delete_fields: x, rename_fields: {y: x}]"""
    assert transform(steps, '{"x":0,"y":"y"}') == ['{"x":"y","b":1,"a":2}']


def test_untouched_fields_keep_their_bytes_and_order(transform):
    kept = (
        r'"z":123456789012345678901234567890,"d":1.10,"e":1e400,"m":-0,"a\u0000b":"\u0000\ud800\/é",'
        f'"z":{{"a":[1E+2,{{}}]}},"":null,"deep":{"[" * 511}{"]" * 511}'
    )
    payloads = f'{{"a":1,{kept},"\\u0061":2}}', '\ufeff {\r\n "b" :\t1 , "a":2}\n', '{"a":1}'
    assert transform("[delete_fields: [a]]", *payloads) == [f"{{{kept}}}", '{"b":1}', "{}"]


def test_random_objects_come_out_as_python_changes_them(transform):
    dice = random.Random(1)

    def text() -> str:
        return "".join(dice.choices('a"\\/\n\0é\u20ac\U0001f600', k=dice.randrange(3)))

    def value(depth: int) -> object:
        kind = dice.randrange(4 if depth < 4 else 2)
        if kind < 2:
            return dice.choice([text(), None, True, dice.getrandbits(90), dice.random() * 1e-9])
        items = {text(): value(depth + 1) for _ in range(dice.randrange(4))}
        return items if kind == 2 else list(items.values())

    objects = [{text(): value(0) for _ in range(8)} for _ in range(300)]
    payloads = [json.dumps(each, ensure_ascii=dice.random() < 0.5) for each in objects]
    steps = '[delete_fields: [key_contains: "\U0001f600", key_regex: (?s)^.$], add_fields: {é€: 1}]'
    wanted = [
        {key: each[key] for key in each if "\U0001f600" not in key and len(key) != 1} | {"é€": 1}
        for each in objects
    ]
    found = map(json.loads, transform(steps, *payloads))
    assert [list(each.items()) for each in found] == [list(each.items()) for each in wanted]


def test_static_values_have_the_types_that_they_show(transform):
    steps = r"""[add_fields: {n: 1.10, big: 1e400, zip: 007, q: "5", t: True, y: yes, none: ~,
        v: "${N}", e: {env: N}, env: "a\"\n", list: [1, [], {a: b}], "k\"": "",
        object: {static: {a: {"env": N}, b: {env: N}}}}]"""
    assert transform(steps, "{}") == [
        r'{"n":1.10,"big":1e400,"zip":"007","q":"5","t":true,"y":"yes","none":null,"v":"5","e":"5",'
        r'"env":"a\"\u000a","list":[1,[],{"a":"b"}],"k\"":"","object":{"a":{"env":"N"},"b":"5"}}'
    ]


def test_a_condition_decides_whether_a_field_is_set(transform):
    steps = """[add_fields: {a: {static: 1, condition: ALWAYS},
        b: {condition: key_exists, static: 1}, c: {static: 1, condition: key_not_exists}}]"""
    assert transform(steps, '{"c":null,"b":null,"a":0}', "{}") == [
        '{"c":null,"b":1,"a":1}',
        '{"a":1,"c":1}',
    ]


def test_computed_values(transform):
    units = {"seconds": 10**9, "millis": 10**6, "micros": 10**3, "nanos": 1}
    names = ["date_time", "uuid_v4", "uuid_v7", *(f"timestamp_{unit}" for unit in units)]
    steps = json.dumps([{"add_fields": {name: {"computed": name} for name in names}}])
    before = time.time_ns()
    found = [json.loads(line) for line in transform(steps, *["{}"] * 50)]
    for each in found:
        now = each["timestamp_nanos"]
        assert before <= now <= time.time_ns()
        assert all(each[f"timestamp_{unit}"] == now // size for unit, size in units.items())
        assert datetime.fromisoformat(each["date_time"]).timestamp() == now // 1000 / 1e6
        for version in 4, 7:
            parsed = uuid.UUID(each[f"uuid_v{version}"])
            assert (str(parsed), parsed.version) == (each[f"uuid_v{version}"], version)
        assert parsed.int >> 80 == each["timestamp_millis"]
    assert len({each[name] for each in found for name in ("uuid_v4", "uuid_v7")}) == 100


def test_renaming_is_simultaneous_and_replaces(transform):
    payloads = '{"a":1,"b":2}', '{"d":1,"x":2,"c":3}', '{"d":1}'
    assert transform("[rename_fields: {a: b, b: a, c: d}]", *payloads) == [
        '{"b":1,"a":2}',
        '{"x":2,"d":3}',
        '{"d":1}',
    ]


FIELDS = (
    r'{"id":9007199254740993,"user_id":5.0,"user_name":"Zo\u00eb 5","note":"5","on":true,'
    '"off":false,"none":null,"tags":["5"],"meta":{}}'
)


@pytest.mark.parametrize(
    ("choice", "left"),
    [
        ("keep: [note, id, gone]", "id note"),
        ("keep: {key_starts_with: user_}", "user_id user_name"),
        ("keep: [key_ends_with: id, key_contains: et]", "id user_id meta"),
        (r"keep: [key_regex: '^\w\w$']", "id on"),
        ("keep: [value_contains: '5']", "user_name note"),
        (r"keep: [value_regex: '^Zo. \d$']", "user_name"),
        ("keep: [value_equals: 5]", "user_id"),
        ("keep: [value_equals: '5', value_equals: false, value_equals: null]", "note off none"),
        ("keep: [value_greater_than: 9007199254740992]", "id"),
        ("keep: [value_less_than: 9007199254740993]", "user_id"),
        ("keep: [value_between: [{env: N}, 0.5e1]]", "user_id"),
        ("keep: [value_is: boolean, value_is: array, value_is: object]", "on off tags meta"),
        ("keep: [{key_starts_with: user, value_is: string}]", "user_name"),
        ("keep: [value_is: number], except: [id]", "user_id"),
        ("drop: [value_is: not_null], except: [id]", "id none"),
    ],
)
def test_a_filter_keeps_or_drops_what_matches(transform, choice, left):
    (line,) = transform(f"[filter_fields: {{{choice}}}]", FIELDS)
    assert list(json.loads(line)) == left.split()


def test_what_cannot_be_transformed_is_a_dead_letter_with_the_cause(transform, client):
    causes = {
        b"hunter2": "not JSON: expected a value at byte 0",
        b"[1]": "an array and not an object",
        b'{"a":1}{}': "expected the end at byte 7",
        b'{"a":"\xff"}': "expected UTF-8 at byte 6",
        b'{"a":1': "expected a comma or }, but it ends",
        b'{"a":' + b"[" * 512 + b"]" * 512 + b"}": "nests more than 512 deep",
        b"{" + b'"a":1,' * 100_000 + b'"a":1}': "more than 100000 fields",
        b'{"a":"' + b"a" * 50 + b'!"}': "too much work for a value_regex",
    }
    steps = "[delete_fields: [value_regex: ^(a+)+$]]"
    assert transform(steps, *causes, '{"a":"aa","b":1}') == ['{"b":1}']
    letters = client.read_all(("shop", "dead"))
    assert [letter.payload for letter in letters] == list(causes)
    for letter, cause in zip(letters, causes.values(), strict=True):
        assert cause.encode() in letter.headers
        assert b"hunter2" not in letter.headers


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("add_field: {a: 1}", 'did you mean "add_fields"?'),
        ("delete_fields", "expected one transform after each dash"),
        ("{add_fields: {a: 1}, delete_fields: b}", "expected one transform after each dash"),
        ("add_fields: [a]", "add_fields: expected a map"),
        ("add_fields: {a: {b: 1}}", "an object to add goes under static"),
        ("add_fields: {a: {static: 1, computed: uuid_v4}}", "expected either"),
        ("add_fields: {a: {computed: uuidv4}}", 'did you mean "uuid_v4"?'),
        ("add_fields: {a: {static: 1, conditon: always}}", 'did you mean "condition"?'),
        ("add_fields: {a: {static: 1, condition: never}}", "expected one of always, key_exists"),
        ("delete_fields: []", "expected a list of names"),
        ("delete_fields: [a, ~]", "a name or a text is missing"),
        ("rename_fields: {a: }", "a: expected the new name"),
        ("rename_fields: {a: c, b: c}", "b: another field gets the same name"),
        ("filter_fields: {keep: a, drop: b}", "expected either keep or drop"),
        ("filter_fields: {keep_fields: a}", 'unknown key "keep_fields"'),
        ("filter_fields: {keep: [key_regexp: a]}", 'did you mean "key_regex"?'),
        ("filter_fields: {keep: [key_regex: a, key_regex: (]}", "missing closing parenthesis"),
        ("filter_fields: {keep: [value_less_than: 1_000]}", "expected a number"),
        ("filter_fields: {keep: [value_between: [2, 1]]}", "expected [LOWEST, HIGHEST]"),
        ("filter_fields: {keep: [value_equals: [1]]}", "value_equals: expected one value"),
        ("filter_fields: {keep: [value_is: text]}", "expected one of null, string"),
    ],
)
def test_a_wrong_transform_is_refused_with_its_line(offline, step, cause):
    offline.file("c.yaml", f"{ITEM}      - delete_fields: [a]\n      - {step}\n".encode())
    message = offline.refusal("connect --check c.yaml", code=2)
    assert message.startswith("headrace: c.yaml:9: ")
    assert cause in message
