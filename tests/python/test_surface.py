"""The names and signatures of apache-iggy, and what is refused before anything is sent."""

import ast
import datetime
import inspect
import pickle
from datetime import timedelta
from pathlib import Path

import apache_iggy
import pytest

import headrace
from headrace import (
    AutoCommit,
    AutoCommitWhen,
    AutoLogin,
    BackgroundProducerConfig,
    BackpressureMode,
    Consumer,
    DirectProducerConfig,
    HeaderKey,
    HeaderValue,
    IggyClient,
    IggyError,
    IggyExpiry,
    MaxTopicSize,
    Partitioning,
    Permissions,
    PollingStrategy,
    ProducerSharding,
    SendMessage,
    StreamPermissions,
    TcpConfig,
    TcpReconnectionConfig,
    UserHeaders,
)

THEIR_STUB = ast.parse(Path(apache_iggy.__file__).with_suffix(".pyi").read_text())
THEIR_CLASSES = [node for node in THEIR_STUB.body if isinstance(node, ast.ClassDef)]


def assert_covers(ours: type, theirs: ast.ClassDef) -> None:
    annotated = {name for base in ours.__mro__ for name in vars(base).get("__annotations__", {})}
    for node in theirs.body:
        if isinstance(node, ast.ClassDef):
            assert issubclass(getattr(ours, node.name), ours)
            assert_covers(getattr(ours, node.name), node)
        elif not isinstance(node, ast.FunctionDef):
            continue
        elif "property" in map(ast.unparse, node.decorator_list):
            assert node.name in annotated or hasattr(ours, node.name)
        elif node.name == "__new__" or not node.name.startswith("__"):
            function = ours if node.name == "__new__" else getattr(ours, node.name)
            assert_accepts(inspect.signature(function), node.args)


def assert_accepts(ours: inspect.Signature, theirs: ast.arguments) -> None:
    positional = [each.arg for each in theirs.args if each.arg not in ("self", "cls")]
    names = [name for name in ours.parameters if name != "self"]
    assert names[: len(positional)] == positional
    assert {each.arg for each in theirs.kwonlyargs} <= set(names)
    required = positional[: len(positional) - len(theirs.defaults)]
    required += [a.arg for a, d in zip(theirs.kwonlyargs, theirs.kw_defaults, strict=True) if not d]
    assert {n for n in names if ours.parameters[n].default is inspect.Parameter.empty} <= {
        *required
    }


@pytest.mark.parametrize("theirs", THEIR_CLASSES, ids=lambda node: node.name)
def test_every_class_of_apache_iggy_is_here_with_its_members_and_arguments(theirs):
    assert theirs.name in headrace.__all__
    assert_covers(getattr(headrace, theirs.name), theirs)


@pytest.mark.parametrize(
    "source",
    [
        "TcpConfig()",
        "TcpConfig(auto_login=AutoLogin.username_password('ann', 'pw'), tls_ca_file='ca.pem')",
        "TcpReconnectionConfig(max_retries=2, interval=datetime.timedelta(milliseconds=5))",
        "AutoLogin.personal_access_token('token')",
        "QuicConfig()",
        "WebSocketConfig()",
        "DirectProducerConfig()",
        "BackgroundProducerConfig(failure_mode=BackpressureMode.fail_immediately())",
        "BackpressureMode.block_with_timeout(datetime.timedelta(0))",
        "HeaderKey.String('name')",
        "HeaderValue.Int8(-128)",
        "HeaderValue.Raw(b'\\xff')",
        "UserStatus.Inactive",
        "Durability.PERSISTED",
        "CacheMetricsKey(1, 2, 3)",
    ],
)
def test_a_repr_is_that_of_apache_iggy(source):
    ours, theirs = (
        eval(source, vars(package) | {"datetime": datetime}) for package in (headrace, apache_iggy)
    )
    assert repr(ours) == repr(theirs)


def test_settings_are_immutable_values_that_their_repr_makes_again():
    config = BackgroundProducerConfig(batch_size=0, sharding=ProducerSharding.BALANCED)
    assert eval(repr(config)) == pickle.loads(pickle.dumps(config)) == config
    assert config != BackgroundProducerConfig()
    with pytest.raises(AttributeError):
        config.batch_size = 1
    patient = TcpConfig(request_timeout=timedelta(seconds=90))
    assert eval(repr(patient)).request_timeout == timedelta(seconds=90)


def test_variants_can_be_matched_and_indexed():
    policy = AutoCommit.IntervalOrWhen(timedelta(1), AutoCommitWhen.ConsumingEveryNthMessage(7))
    match policy:
        case AutoCommit.IntervalOrWhen(interval, AutoCommitWhen.ConsumingEveryNthMessage(count)):
            pass
    assert (interval, count) == (timedelta(1), 7)
    assert (len(policy), policy[1][0]) == (2, 7)


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: SendMessage(7), TypeError, "str or bytes"),
        (lambda: SendMessage(b""), ValueError, "Invalid message payload length"),
        (lambda: SendMessage(bytes(64_000_001)), ValueError, "Too big"),
        (lambda: SendMessage("\ud800"), UnicodeEncodeError, "surrogate"),
        (lambda: SendMessage("x", id=-1), OverflowError, "'id'"),
        (lambda: SendMessage("x", id=2**128), OverflowError, "'id'"),
        (lambda: SendMessage("x", id=1.5), TypeError, "integer"),
        (lambda: SendMessage("x", [("k", "v")]), TypeError, "mapping"),
        (lambda: SendMessage("x", {"": "v"}), ValueError, "key"),
        (lambda: SendMessage("x", {"k": "é" * 128}), ValueError, "value"),
        (lambda: SendMessage("x", {"k": None}), ValueError, "must be str"),
        (lambda: SendMessage("x", {"k": 2**128}), ValueError, "128-bit"),
        (lambda: SendMessage("x", {"k": -(2**127) - 1}), ValueError, "128-bit"),
        (lambda: SendMessage("x", {"k": float("nan")}), ValueError, "finite"),
        (lambda: SendMessage("x", {"k": HeaderValue.Float32(1e39)}), ValueError, "32-bit"),
        (lambda: SendMessage("x", {"k": 1, HeaderKey.String("k"): 2}), ValueError, "Duplicate"),
        (lambda: SendMessage("x", dict.fromkeys(range(400), "v" * 255)), ValueError, "Too big"),
        (lambda: HeaderValue.Int8(128), OverflowError, "127"),
        (lambda: HeaderValue.UnsignedInt8(-1), OverflowError, "255"),
        (lambda: HeaderKey.String(b"k"), TypeError, "str"),
        (lambda: UserHeaders({1: 1, HeaderKey.Int8(1): 2}).to_scalar_dict(), ValueError, "keys"),
        (lambda: UserHeaders.to_scalar_dict({"k": None}), ValueError, "must be str"),
        (headrace.ReceiveMessage, TypeError, "cannot create"),
        (PollingStrategy, TypeError, "variants"),
        (lambda: PollingStrategy.Offset(-1), OverflowError, "value"),
        (lambda: Consumer.Single(1.5), TypeError, "id"),
        (lambda: AutoCommit.When("always"), TypeError, "AutoCommitWhen"),
        (lambda: Partitioning.partition_id(2**32), OverflowError, "partition_id"),
        (lambda: Partitioning.messages_key(""), ValueError, "key"),
        (lambda: Permissions(streams={-1: StreamPermissions()}), OverflowError, "streams"),
        (lambda: StreamPermissions(read_stream=1), TypeError, "read_stream"),
        (lambda: TcpConfig(server_address="host"), ValueError, "server_address"),
        (lambda: TcpConfig(request_timeout=5), TypeError, "request_timeout"),
        (lambda: TcpConfig(request_timeout=timedelta(0)), ValueError, "zero"),
        (lambda: TcpReconnectionConfig(interval=timedelta(-1)), ValueError, "negative"),
        (lambda: DirectProducerConfig(batch_length=2**32), ValueError, "batch_length"),
        (lambda: DirectProducerConfig(batch_length=2**63), OverflowError, "batch_length"),
        (lambda: BackpressureMode.block_with_timeout(1), TypeError, "timedelta"),
        (lambda: IggyClient("no port"), RuntimeError, "HOST:PORT"),
        (lambda: IggyClient.from_connection_string("iggy://a:b:c@[::1]"), IggyError, "%3A"),
        (lambda: IggyClient(8090), TypeError, "TcpConfig"),
    ],
)
def test_a_bad_value_is_refused(make, error, text):
    with pytest.raises(error, match=text):
        make()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda c: c.get_stream(""), ValueError),
        (lambda c: c.get_stream("a\0b"), ValueError),
        (lambda c: c.get_stream(2**32), TypeError),
        (lambda c: c.create_stream(None), TypeError),
        (lambda c: c.describe_options("partition"), ValueError),
        (lambda c: c.create_topic("s", "t", -1), OverflowError),
        (lambda c: c.create_topic("s", "t", 1, max_topic_size=MaxTopicSize.Custom(0)), ValueError),
        (lambda c: c.create_topic("s", "t", 1, durability="persisted"), TypeError),
        (lambda c: c.create_topic("s", "t", 1, options={"segment_size": 1}), TypeError),
        (lambda c: c.update_topic("s", "t", "t", message_expiry=timedelta(1)), TypeError),
        (lambda c: c.create_personal_access_token("t", IggyExpiry.ExpireDuration(-1)), TypeError),
        (lambda c: c.send_messages("s", "t", 0, (SendMessage("x"),)), TypeError),
        (lambda c: c.send_messages("s", "t", 0, ["x"]), TypeError),
        (lambda c: c.send_messages("s", "t", None, [SendMessage("x")]), TypeError),
        (lambda c: c.producer("s", "t", on_error=c._close), TypeError),
        (lambda c: c.consumer("c", "s", "t", auto_commit=True), TypeError),
        (lambda c: c.consumer_group("g", "s", "t", init_retries=1), RuntimeError),
    ],
)
async def test_a_bad_argument_is_refused_by_the_call_itself(call, error):
    with pytest.raises(error):
        call(IggyClient())


@pytest.mark.parametrize("name", ["HttpConfig", "QuicConfig", "WebSocketConfig"])
def test_another_transport_is_refused(name):
    with pytest.raises(IggyError, match="TCP and TLS") as raised:
        IggyClient(getattr(headrace, name)())
    assert raised.value.code == 5


@pytest.mark.parametrize("scheme", ["iggy+http", "iggy+quic", "iggy+ws"])
def test_so_is_its_url(scheme):
    with pytest.raises(IggyError, match="TCP and TLS"):
        IggyClient.from_connection_string(f"{scheme}://ann:pw@127.0.0.1:1")


def test_secrets_reach_no_repr_or_error():
    shown = [
        repr(TcpConfig(auto_login=AutoLogin.username_password("ann", "sesame"))),
        repr(TcpConfig(auto_login=AutoLogin.personal_access_token("sesame"))),
        repr(headrace.HttpConfig(jwt="sesame")),
        repr(headrace.RawPersonalAccessToken("sesame")),
    ]
    for refused in (
        lambda: IggyClient("iggy://ann:sesame@127.0.0.1:1"),
        lambda: IggyClient.from_connection_string("iggy://ann:sesame@127.0.0.1:port"),
        lambda: AutoLogin.username_password("ann", b"sesame"),
    ):
        with pytest.raises((IggyError, TypeError)) as raised:
            refused()
        shown.append(repr(raised.value))
    assert "sesame" not in " ".join(shown)


def test_a_message_keeps_what_it_was_given():
    buffer = bytearray(b"before")
    message = SendMessage(buffer, {"size": 300}, id=2**127 + 5)
    buffer[:] = b"after"
    assert (message.payload(), message.id()) == (b"before", 2**127 + 5)
    assert message.user_headers() == {HeaderKey.String("size"): HeaderValue.UnsignedInt16(300)}
    assert SendMessage("é").payload() == "é".encode()
