"""The client: its connection, single sends and polls, and its producers, consumers and mirrors."""

import asyncio
import os
import weakref
from collections.abc import Awaitable, Iterable
from datetime import timedelta
from types import TracebackType
from typing import Literal, Self

from headrace import _bridge, _native
from headrace import _checks as checks
from headrace import _options as opts
from headrace._admin import Administration
from headrace._changes import MetadataChangeGroup, group_codes
from headrace._checks import ZERO, flag, text
from headrace._config import ClientOptions, TcpConfig, client_options
from headrace._consumer import IggyConsumer
from headrace._errors import IggyError, library_error, looking_up
from headrace._info import SendMessagesResponse
from headrace._mirror import MetadataMirror, encoded_path
from headrace._native import ReceiveMessage, SendMessage
from headrace._options import ConsumerOptions, Durability, TopicOptions
from headrace._other_transports import HttpConfig, OtherTransport, QuicConfig, WebSocketConfig
from headrace._producer import QUEUED, ErrorCallback, IggyProducer, error_callback
from headrace._producer_config import (
    BackgroundProducerConfig,
    DirectProducerConfig,
    Partitioning,
    producer_options,
    route_of,
)
from headrace._session import Session, ignoring, leave_block, log
from headrace._variants import AutoCommit, Consumer, IggyExpiry, MaxTopicSize, PollingStrategy

_Child = IggyProducer | IggyConsumer | MetadataMirror

_OTHER_SCHEMES = ("iggy+http://", "iggy+quic://", "iggy+ws://")
_INVALID_CONNECTION_STRING = 8000


def _only_tcp() -> IggyError:
    explanation = (
        "headrace speaks TCP and TLS, not HTTP, QUIC or WebSocket; use TcpConfig or iggy://"
    )
    return library_error("unsupported", 0, explanation)


def _tcp_config(conn: object) -> TcpConfig:
    if isinstance(conn, OtherTransport):
        raise _only_tcp()
    if not isinstance(conn, str):
        return TcpConfig() if conn is None else checks.instance(conn, "conn", TcpConfig)
    try:
        return TcpConfig(server_address=conn)
    except ValueError:
        explanation = "the address must be HOST:PORT; from_connection_string() takes a URL"
        raise library_error("invalid_argument", 0, explanation) from None


def _init_attempts(retries: int | None, interval: timedelta | None) -> tuple[int, float]:
    """The retries, and the seconds between them."""
    if retries is None and interval is None:
        return 0, 0
    if interval is None:
        raise RuntimeError("'init_retry_interval' is required if 'init_retries' is set")
    if retries is None:
        raise RuntimeError("'init_retries' is required if 'init_retry_interval' is set")
    seconds = checks.period(interval, "init_retry_interval").total_seconds()
    return checks.u32(retries, "init_retries"), seconds


class IggyClient(Administration):
    """One connection to a Headrace or Iggy server, which any loop on any thread may use.

    A method checks its arguments and begins its work when it is called, and needs a running loop.
    """

    def __init__(
        self, conn: TcpConfig | QuicConfig | HttpConfig | WebSocketConfig | str | None = None
    ) -> None:
        """Takes a TcpConfig or "HOST:PORT", and does not connect yet."""
        config = _tcp_config(conn)
        self._begin(f"iggy://{config.server_address}", client_options(config))

    @classmethod
    def from_connection_string(cls, connection_string: str) -> Self:
        """Takes `iggy://USER:PASSWORD@HOST:PORT?KEY=VALUE&...`, and does not connect yet."""
        if text(connection_string, "connection_string").startswith(_OTHER_SCHEMES):
            raise _only_tcp()
        if connection_string.rpartition("@")[0].partition("://")[2].count(":") > 1:
            explanation = "a colon in the URL's user name or password must be written as %3A"
            raise library_error("invalid_argument", _INVALID_CONNECTION_STRING, explanation)
        client = cls.__new__(cls)
        try:
            client._begin(connection_string, ClientOptions())
        except IggyError as error:
            raise library_error(
                error.status, _INVALID_CONNECTION_STRING, error.explanation
            ) from None
        return client

    def _begin(self, url: str, options: ClientOptions) -> None:
        self._session = Session(url, options)
        self._children: set[weakref.ref[_Child]] = set()

    # The connection

    def connect(self) -> Awaitable[None]:
        """Connects, and logs in if the client has credentials."""
        return self._session.open(_native.client_open)

    def login_user(self, username: str, password: str) -> Awaitable[None]:
        """Connects if need be. The client keeps the credentials, for reconnecting."""
        credentials = text(username, "username"), text(password, "password")
        return self._session.open(_native.login, *credentials)

    def login_with_personal_access_token(self, token: str) -> Awaitable[None]:
        return self._session.open(_native.login_with_token, text(token, "token"))

    def logout_user(self) -> Awaitable[None]:
        return self._session.call(_native.logout)

    def disconnect(self) -> Awaitable[None]:
        """Ends the connection at once, failing the calls in flight. connect() undoes it."""
        return self._session.disconnect()

    def close(self) -> Awaitable[None]:
        """Shuts down the client's producers, consumers and mirrors, and disconnects for good.

        Raises the first error of those shutdowns, and logs the others. It may be repeated.
        """
        self._session.native.check_process()
        return _bridge.spawn(self._close)

    async def _close(self) -> None:
        children = [child for ref in self._children.copy() if (child := ref()) is not None]
        try:
            endings = [child.shutdown() for child in children]
            outcomes = await asyncio.gather(*endings, return_exceptions=True)
        finally:
            disconnecting = self._session.disconnect(for_good=True)
        await disconnecting
        if errors := [outcome for outcome in outcomes if outcome is not None]:
            for error in errors[1:]:
                log.error("closing the client: %s", error)
            raise errors[0]

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> Literal[False]:
        await leave_block(self.close(), exc_value)
        return False

    # Single requests

    def send_messages(
        self,
        stream: str | int,
        topic: str | int,
        partitioning: Partitioning | int,
        messages: list[SendMessage],
    ) -> Awaitable[SendMessagesResponse]:
        """Sends one batch, once. A number stands for that partition."""
        if isinstance(partitioning, int):
            partitioning = Partitioning.partition_id(partitioning)
        return _bridge.start(
            self._session.native.send,
            checks.topic_ref(stream, topic),
            route_of(checks.instance(partitioning, "partitioning", Partitioning)),
            messages,
            finish=self._finish_send,
        )

    # Both are methods so that a call in flight keeps its client alive.

    def _finish_send(self, outcome: object) -> SendMessagesResponse:
        return SendMessagesResponse(_bridge.value_of(outcome))

    def _finish_poll(self, outcome: object) -> list[ReceiveMessage]:
        messages: list[ReceiveMessage] = _bridge.value_of(outcome)
        return messages

    def poll_messages(
        self,
        stream: str | int,
        topic: str | int,
        *,
        consumer: Consumer,
        polling_strategy: PollingStrategy,
        count: int,
        auto_commit: bool,
        partition_id: int | None = None,
    ) -> Awaitable[list[ReceiveMessage]]:
        """Reads up to `count` of the messages that are there now, which may be none.

        Without `partition_id`, a group's member reads its partitions in turn, and others the first.
        """
        whose = opts.consumer_ref(consumer)
        return _bridge.start(
            self._session.native.poll,
            checks.topic_ref(stream, topic),
            whose,
            checks.optional(checks.u32)(partition_id, "partition_id") or 0,
            partition_id is None and isinstance(consumer, Consumer.Group),
            opts.start_of(polling_strategy),
            opts.message_count(count, "count"),
            flag(auto_commit, "auto_commit"),
            finish=self._finish_poll,
        )

    # Producers, consumers and mirrors

    def _adopt(self, child: _Child) -> None:
        self._children.add(weakref.ref(child, self._children.discard))

    def producer(
        self,
        stream: str,
        topic: str,
        partitioning: Partitioning | None = None,
        mode: DirectProducerConfig | BackgroundProducerConfig | None = None,
        create_stream_if_not_exists: bool = True,
        create_topic_if_not_exists: bool = True,
        topic_partitions_count: int = 1,
        topic_message_expiry: IggyExpiry | None = None,
        topic_max_size: MaxTopicSize | None = None,
        send_retries: int | None = 3,
        send_retry_interval: timedelta | None = timedelta(seconds=1),
        topic_durability: Durability | None = None,
        *,
        on_error: ErrorCallback | None = None,
    ) -> Awaitable[IggyProducer]:
        """Finds the topic, or creates it from the `topic_*` arguments. It changes no topic.

        `on_error` is called on this loop for each request that a background producer gives up on.
        """
        destination = checks.topic_ref(text(stream, "stream"), text(topic, "topic"))
        route = route_of(partitioning) or Partitioning.balanced()._route
        on_error = checks.optional(error_callback)(on_error, "on_error")
        topic_options = TopicOptions(
            partitions=checks.count32(topic_partitions_count, "topic_partitions_count") or ZERO,
            durability=opts.durability_code(topic_durability, "topic_durability"),
            message_expiry_us=opts.expiry_us(topic_message_expiry, "topic_message_expiry"),
            max_size=opts.size_bytes(topic_max_size, "topic_max_size"),
        )
        options = producer_options(DirectProducerConfig() if mode is None else mode)._replace(
            no_create_stream=not flag(create_stream_if_not_exists, "create_stream_if_not_exists"),
            no_create_topic=not flag(create_topic_if_not_exists, "create_topic_if_not_exists"),
            retries=checks.optional(checks.count32)(send_retries, "send_retries") or ZERO,
            retry_interval_us=opts.period_us(send_retry_interval, "send_retry_interval") or ZERO,
        )
        is_background = isinstance(mode, BackgroundProducerConfig)
        arguments = destination, route, topic_options, options, QUEUED
        self._session.native.check_process()

        async def create() -> IggyProducer:
            with looking_up(stream=destination[0], topic=destination[1]):
                native = await self._session.call(_native.Producer, *arguments)
            producer = IggyProducer(native, destination, is_background, on_error)
            self._adopt(producer)
            return producer

        return _bridge.spawn(create)

    def consumer_group(
        self,
        name: str,
        stream: str,
        topic: str,
        partition_id: int | None = None,
        polling_strategy: PollingStrategy | None = None,
        batch_length: int | None = None,
        auto_commit: AutoCommit | None = None,
        create_consumer_group_if_not_exists: bool = True,
        auto_join_consumer_group: bool = True,
        poll_interval: timedelta | None = None,
        polling_retry_interval: timedelta | None = None,
        init_retries: int | None = None,
        init_retry_interval: timedelta | None = None,
        allow_replay: bool = False,
    ) -> Awaitable[IggyConsumer]:
        """Makes this client a member of the group, which chooses its partitions.

        `partition_id` is only what the consumer's partition_id() says before its first message.
        `init_retries` waits for a missing stream or topic to appear.
        """
        create = flag(create_consumer_group_if_not_exists, "create_consumer_group_if_not_exists")
        options = opts.consumer_options(
            polling_strategy, batch_length, auto_commit, poll_interval, polling_retry_interval
        )._replace(
            no_create_group=not create,
            no_join=not flag(auto_join_consumer_group, "auto_join_consumer_group"),
            partition=checks.optional(checks.u32)(partition_id, "partition_id") or 0,
        )
        attempts = _init_attempts(init_retries, init_retry_interval)
        return self._consumer(name, True, stream, topic, options, attempts, allow_replay)

    def consumer(
        self,
        name: str,
        stream: str,
        topic: str,
        partition_id: int | None = None,
        *,
        polling_strategy: PollingStrategy | None = None,
        batch_length: int | None = None,
        auto_commit: AutoCommit | None = None,
        poll_interval: timedelta | None = None,
        polling_retry_interval: timedelta | None = None,
        init_retries: int | None = None,
        init_retry_interval: timedelta | None = None,
        allow_replay: bool = False,
    ) -> Awaitable[IggyConsumer]:
        """A consumer in no group, of one partition or all. Its offsets are stored under `name`."""
        options = opts.consumer_options(
            polling_strategy, batch_length, auto_commit, poll_interval, polling_retry_interval
        )._replace(
            one_partition=partition_id is not None,
            partition=checks.optional(checks.u32)(partition_id, "partition_id") or 0,
        )
        attempts = _init_attempts(init_retries, init_retry_interval)
        return self._consumer(name, False, stream, topic, options, attempts, allow_replay)

    def _consumer(
        self,
        name: str,
        is_group: bool,
        stream: str,
        topic: str,
        options: ConsumerOptions,
        attempts: tuple[int, float],
        allow_replay: bool,
    ) -> Awaitable[IggyConsumer]:
        source = checks.topic_ref(text(stream, "stream"), text(topic, "topic"))
        identity = checks.ref(text(name, "name"), "name"), is_group
        flag(allow_replay, "allow_replay")
        self._session.native.check_process()

        async def create() -> IggyConsumer:
            with looking_up(stream=source[0], topic=source[1], group=identity[0]):
                native = await self._create_consumer(attempts, source, identity, options)
            consumer = IggyConsumer(
                self._session,
                native,
                name=name,
                topic=source,
                identity=identity,
                allow_replay=allow_replay,
                follows_stored=not options.ignore_stored,
            )
            self._adopt(consumer)
            return consumer

        return _bridge.spawn(create)

    async def _create_consumer(
        self, attempts: tuple[int, float], *arguments: object
    ) -> _native.Consumer:
        retries, seconds = attempts
        for _ in range(retries):
            with ignoring("stream_not_found", "topic_not_found"):
                return await self._session.call(_native.Consumer, *arguments)
            await asyncio.sleep(seconds)
        return await self._session.call(_native.Consumer, *arguments)

    def metadata_mirror(
        self,
        *,
        groups: Iterable[MetadataChangeGroup] | None = None,
        state: bytes | None = None,
        state_file: str | os.PathLike[str] | None = None,
    ) -> Awaitable[MetadataMirror]:
        """A copy of these groups and of those that they hang on, by default of all.

        It goes on from a saved `state`, or from `state_file` if that exists. Without one, or with
        one of other groups, its first event is a rebuild. It needs `manage_servers`.
        """
        if state is not None and state_file is not None:
            raise ValueError("give 'state' or 'state_file', not both")
        arguments = (
            group_codes(groups),
            None if state is None else bytes(memoryview(state)),
            None if state_file is None else encoded_path(state_file, "state_file"),
        )
        self._session.native.check_process()

        async def create() -> MetadataMirror:
            native = await self._session.call(_native.Mirror, *arguments)
            mirror = MetadataMirror(self._session, native)
            self._adopt(mirror)
            return mirror

        return _bridge.spawn(create)
