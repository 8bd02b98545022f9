"""The change log's classes against Iggy's vectors, which a proxy puts in place of the replies."""

import base64
import dataclasses
import enum
import json
import os
import pickle
import struct
from pathlib import Path

import pytest

import headrace
from harness import CHECKOUT
from harness.protocol import HEADER_BYTES
from harness.proxy import SIZE
from headrace import (
    GlobalPermissions,
    IggyClient,
    IggyError,
    MetadataChangeCursor,
    MetadataChangeGroup,
    MetadataChangeStart,
    MetadataCurrentPageToken,
    Permissions,
    StreamPermissions,
    TopicPermissions,
    UserStatus,
)

GROUPS = {str(group): group for group in MetadataChangeGroup}
WIDE = "log_id", "checksum", "client_id"
OPTIONAL = "actor_user_id", "requested_op", "member_id", "expiry"
CLASS_OF_KIND = {
    1: "StreamChange",
    2: "StreamChange",
    3: "StreamDeleted",
    10: "TopicChange",
    11: "TopicChange",
    12: "TopicDeleted",
    20: "PartitionsChanged",
    30: "ConsumerGroupCreated",
    31: "ConsumerGroupDeleted",
    40: "MemberJoined",
    41: "MemberLeft",
    42: "PartitionHandedOver",
    50: "UserChange",
    51: "UserChange",
    52: "UserIdentity",
    53: "UserIdentity",
    54: "UserPermissionsUpdated",
    60: "TokenChange",
    61: "TokenDeleted",
    70: "Session",
    71: "SessionClosed",
}
CLASS_OF_GROUP = {
    1: "StreamChange",
    2: "TopicItem",
    3: "PartitionsItem",
    4: "ConsumerGroupItem",
    5: "MemberItem",
    6: "UserChange",
    7: "TokenChange",
    8: "Session",
}


@pytest.fixture(scope="module")
def vectors() -> dict:
    folder = Path(os.environ.get("HEADRACE_TEST_SHARED") or CHECKOUT.parent / "shared")
    path = folder / "data" / "metadata_changes.json"
    if not path.exists():
        pytest.skip(f"the change log's vectors are missing ({path})")
    return json.loads(path.read_text())


@pytest.fixture
def answered_with(proxy, proxied):
    """Asks for a page, and gets this one."""

    async def ask(body: bytes) -> headrace.MetadataChanges:
        def replace(frame: bytearray) -> bytes:
            proxy.change = bytes
            frame[SIZE] = struct.pack("<I", HEADER_BYTES + len(body))
            return frame[:HEADER_BYTES] + body

        await proxied.ping()
        proxy.change = replace
        return await proxied.get_metadata_changes(MetadataChangeStart.Earliest())

    return ask


def page_of(*, record: bytes = b"", item: bytes = b"") -> bytes:
    entries = b"".join(struct.pack("<I", bool(entry)) + entry for entry in (record, item))
    return struct.pack("<BBBQQQBB", 0, bool(item), 0, 1, 0, 1, 0, 0) + entries + bytes(2)


def ask_for(iggy: IggyClient, given: dict):
    start = getattr(MetadataChangeStart, given["start"].title())
    places = {"cursor": MetadataChangeCursor, "page_token": MetadataCurrentPageToken}
    return iggy.get_metadata_changes(
        start(**{key: kind.parse(given[key]) for key, kind in places.items() if given[key]}),
        groups=[GROUPS[name] for name in given["groups"]],
        **{key: given[key] for key in ("since", "until", "limit")},
    )


# From the package's values to the JSON that the vectors expect.


def options_json(body) -> dict:
    if body.options_unreadable:
        assert body.options is body.derived_options is None
        return {"options": None, "options_unreadable": True}
    return {
        "options": {
            key.value: {
                "value": value.value if isinstance(value.value, str) else json.dumps(value.value),
                "kind": type(value).__name__.lower().replace("unsigned", "u"),
                "explicit": block is body.options,
            }
            for block in (body.options, body.derived_options)
            for key, value in block.items()
        }
    }


def value_json(name: str, value):
    match value:
        case int() if name in WIDE:
            return f"{value:032x}"
        case UserStatus():
            return value.name.lower()
        case enum.Enum() | MetadataChangeCursor() | MetadataCurrentPageToken():
            return str(value)
        case headrace.MetadataUnknownChange(group, kind, body):
            return {"group": str(group), "kind": str(kind), "body": base64.b64encode(body).decode()}
        case list():
            return [value_json("", each) for each in value]
        case dict():
            return {str(key): value_json("", each) for key, each in value.items()}
        case Permissions(rights, streams):
            return {"global": value_json("", rights), "streams": value_json("", streams)}
        case GlobalPermissions() | StreamPermissions() | TopicPermissions():
            return {key: value_json("", each) for key, each in vars(value).items()}
    return object_json(value) if dataclasses.is_dataclass(value) else value


def object_json(value) -> dict:
    flat = options_json(value) if hasattr(value, "options") else {}
    for name, each in vars(value).items():
        if name in ("change", "body"):
            flat |= value_json("", each)
        elif "options" not in name and not (each is None and name in OPTIONAL):
            flat[name] = value_json(name, each)
    return flat


@pytest.mark.parametrize(
    ("section", "name"),
    [
        ("groups", "MetadataChangeGroup"),
        ("kinds", "MetadataChangeKind"),
        ("statuses", "MetadataChangeStatus"),
        ("phases", "MetadataChangePhase"),
        ("member_left_reasons", "MetadataMemberLeftReason"),
        ("token_deleted_reasons", "MetadataTokenDeletedReason"),
        ("session_closed_reasons", "MetadataSessionClosedReason"),
        ("permissions_updated_reasons", "MetadataPermissionsUpdatedReason"),
    ],
)
def test_the_enums_have_every_name_and_code(vectors, section, name):
    assert {(each.name, str(each), each.value) for each in getattr(headrace, name)} == {
        (word.title().replace("_", ""), word, code["code"] if isinstance(code, dict) else code)
        for word, code in vectors["constants"][section].items()
    }


async def test_records(vectors, answered_with):
    assert {vector["kind"] for vector in vectors["records"]} == set(CLASS_OF_KIND)
    for vector in vectors["records"]:
        (record,) = (
            await answered_with(page_of(record=bytes.fromhex(vector["record_hex"])))
        ).records
        assert object_json(record) == vector["expected"]
        assert type(record.change) is getattr(headrace, "Metadata" + CLASS_OF_KIND[vector["kind"]])
        assert pickle.loads(pickle.dumps(record)) == record
        with pytest.raises(AttributeError):
            record.change.name = "other"


async def test_items(vectors, answered_with):
    assert {vector["group"] for vector in vectors["items"]} == set(CLASS_OF_GROUP)
    for vector in vectors["items"]:
        (item,) = (await answered_with(page_of(item=bytes.fromhex(vector["item_hex"])))).items
        assert object_json(item) == vector["expected"]
        assert type(item.body) is getattr(headrace, "Metadata" + CLASS_OF_GROUP[vector["group"]])


async def test_responses(vectors, answered_with):
    for vector in vectors["responses"]:
        page = await answered_with(bytes.fromhex(vector["response_hex"]))
        assert object_json(page) == vector["expected"]
        if vector["case"] == "unknown_kind_and_group":
            assert [(each.group, each.kind) for each in page.records] == [(None, None)] * 2


async def test_an_item_of_an_unknown_group_is_kept(answered_with):
    (item,) = (await answered_with(page_of(item=struct.pack("<BI", 200, 0)))).items
    assert (item.group, item.body) == (None, headrace.MetadataUnknownItem(200, b""))


async def test_large_values(vectors, answered_with):
    expected = dict(vectors["large_values"])
    (record,) = (
        await answered_with(page_of(record=bytes.fromhex(expected.pop("record_hex"))))
    ).records
    found = object_json(record)
    assert {key: str(found[key]) for key in expected} == {k: str(v) for k, v in expected.items()}


async def test_requests(vectors, proxy, proxied):
    sent = []
    proxy.on_request = lambda frame: sent.append(frame[HEADER_BYTES:].hex())
    for vector in vectors["requests"]:
        await ask_for(proxied, vector["input"])
    assert list(filter(None, sent)) == [vector["request_hex"] for vector in vectors["requests"]]


def test_cursors(vectors):
    for vector in vectors["cursors"]:
        fields = int(vector["log_id"], 16), vector["op"], int(vector["checksum"], 16)
        made = MetadataChangeCursor(*fields, vector["ordinal"])
        assert str(made) == vector["text"]
        assert {made, MetadataChangeCursor.parse(vector["text"]), eval(repr(made))} == {made}


def test_page_tokens(vectors):
    for vector in vectors["page_tokens"]:
        token = MetadataCurrentPageToken.parse(vector["text"])
        assert (str(token), str(token.anchor)) == (vector["text"], vector["anchor"])
        assert token.required_head == vector["required_head"]
        codes = [code for code in range(1, 9) if vector["groups_mask"] & 1 << (code - 1)]
        assert token.groups == [MetadataChangeGroup(code) for code in codes]
        assert token.last_group is GROUPS[vector["group"]]
        assert token.last_key.hex() == vector["last_key_hex"]
        assert eval(repr(token)) == pickle.loads(pickle.dumps(token)) == token


@pytest.mark.parametrize(
    ("section", "kind", "words"),
    [
        ("cursors", MetadataChangeCursor, "invalid metadata change cursor"),
        ("page_tokens", MetadataCurrentPageToken, "invalid metadata current page token"),
    ],
)
def test_refused_text(vectors, section, kind, words):
    good = vectors[section][0]["text"]
    for text in good + "\0", good + "\ud800", *(v["text"] for v in vectors["refused"][section]):
        with pytest.raises(ValueError, match=f"^{words}$"):
            kind.parse(text)


async def test_refused_queries(vectors):
    for vector in vectors["refused"]["queries"]:
        with pytest.raises(IggyError, match="Invalid command") as raised:
            ask_for(IggyClient(), vector["input"])
        assert raised.value.code == 3


async def test_refused_replies(vectors, answered_with):
    pages = [bytes.fromhex(vector["hex"]) for vector in vectors["refused"]["responses"]]
    for vector in vectors["refused"]["record_bodies"]:
        body = bytes.fromhex(vector["body_hex"])
        head = struct.pack("<QI16xQBBBI", 1, 0, 1, 0, vector["group"], vector["kind"], len(body))
        pages.append(page_of(record=head + body))
    for page in pages:
        with pytest.raises(IggyError) as raised:
            await answered_with(page)
        assert raised.value.status == "malformed"
