"""The client's calls that manage things.

A stream, topic, group or user is given by its name or its id. A `get_*` of one that does not exist
resolves to None.
"""

from collections.abc import Awaitable, Iterable
from datetime import timedelta

from headrace import _checks as checks
from headrace import _info as info
from headrace import _native as native
from headrace import _options as opts
from headrace._changes import (
    MetadataChangeGroup,
    MetadataChanges,
    MetadataChangeStart,
    checked_query,
)
from headrace._checks import ref, text, topic_ref, u32
from headrace._cuts import EPOCH_MAX, BarrierCut, BarrierGroup, CutLocation, cut_ref, member_ref
from headrace._encryption import StreamOptions, stream_pairs
from headrace._headers import HeaderValue
from headrace._options import Durability, TopicOptions, option_pairs
from headrace._permissions import Permissions, encode_permissions
from headrace._session import Session
from headrace._variants import Consumer, IggyExpiry, MaxTopicSize

_SCOPES = {"topic": 1, "stream": 2, "user": 3}  # enum hr_option_scope
_count = checks.between(1, checks.U32_MAX)


def _status_code(status: info.UserStatus | None) -> int:
    return 0 if status is None else checks.instance(status, "status", info.UserStatus).value


class Administration:
    _session: Session

    # The server

    def ping(self) -> Awaitable[None]:
        return self._session.call(native.ping)

    def get_stats(self) -> Awaitable[info.Stats]:
        return self._session.fetch(info.Stats._from, native.server_stats)

    def describe_options(self, scope: str) -> Awaitable[list[info.OptionSpec]]:
        """The options that the server accepts for a "topic", "stream" or "user"."""
        if (code := _SCOPES.get(text(scope, "scope").lower())) is None:
            raise ValueError(f"unknown options scope {scope!r}; use one of {', '.join(_SCOPES)}")
        return self._session.fetch(
            lambda rows: [info.OptionSpec._from(*row) for row in rows], native.option_list, code
        )

    def get_me(self) -> Awaitable[info.ClientInfoDetails]:
        return self._session.fetch(info.ClientInfoDetails._from, native.connection_get_own)

    def get_client(self, client_id: int) -> Awaitable[info.ClientInfoDetails | None]:
        client = u32(client_id, "client_id")
        return self._session.find(info.ClientInfoDetails._from, native.connection_get, client)

    def get_clients(self) -> Awaitable[list[info.ClientInfo]]:
        return self._session.fetch(info.ClientInfo._from_all, native.connection_list)

    def send_binary_request(self, code: int, payload: bytes) -> Awaitable[bytes]:
        """Sends any command of the protocol but those that log in or out."""
        body = bytes(memoryview(payload))
        return self._session.call(native.command, u32(code, "code"), body)

    def get_metadata_changes(
        self,
        start: MetadataChangeStart,
        *,
        groups: Iterable[MetadataChangeGroup] | None = None,
        since: int | None = None,
        until: int | None = None,
        limit: int | None = None,
        wait: timedelta | None = None,
    ) -> Awaitable[MetadataChanges]:
        """One page of the change log, or of the present state. It needs `manage_servers`.

        `since` and `until` are microseconds since 1970, both inclusive. `limit` is 1 to 1000, and
        100 by default. For `wait`, the server holds a page that would bring nothing new. A query
        that the server would refuse raises IggyError with code 3 from this call.
        """
        query = checked_query(start, groups, since, until, limit, wait)
        fetch = self._session.fetch_waiting if query.wait_us else self._session.fetch
        return fetch(MetadataChanges._from, native.metadata_changes, query)

    # Users and tokens

    def get_user(self, user_id: str | int) -> Awaitable[info.UserInfoDetails | None]:
        user = ref(user_id, "user_id")
        return self._session.find(info.UserInfoDetails._from, native.user_get, user)

    def get_users(self) -> Awaitable[list[info.UserInfo]]:
        return self._session.fetch(info.UserInfo._from_all, native.user_list)

    def create_user(
        self,
        username: str,
        password: str,
        status: info.UserStatus | None = None,
        permissions: Permissions | None = None,
    ) -> Awaitable[info.UserInfoDetails]:
        return self._session.fetch(
            info.UserInfoDetails._from,
            native.user_create,
            text(username, "username"),
            text(password, "password"),
            _status_code(status),
            encode_permissions(permissions),
        )

    def update_user(
        self,
        user_id: str | int,
        username: str | None = None,
        status: info.UserStatus | None = None,
        options: dict[str, str] | None = None,
    ) -> Awaitable[None]:
        """What is None stays as it is."""
        user, name = ref(user_id, "user_id"), checks.optional(text)(username, "username")
        extra = option_pairs(options)
        return self._session.call(native.user_update, user, name, _status_code(status), extra)

    def delete_user(self, user_id: str | int) -> Awaitable[None]:
        return self._session.call(native.user_delete, ref(user_id, "user_id"))

    def update_permissions(
        self, user_id: str | int, permissions: Permissions | None
    ) -> Awaitable[None]:
        """Replaces them all. None takes them all away."""
        user, rights = ref(user_id, "user_id"), encode_permissions(permissions)
        return self._session.call(native.user_set_permissions, user, rights)

    def change_password(
        self, user_id: str | int, current_password: str, new_password: str
    ) -> Awaitable[None]:
        passwords = text(current_password, "current_password"), text(new_password, "new_password")
        return self._session.call(native.user_change_password, ref(user_id, "user_id"), *passwords)

    def create_personal_access_token(
        self, name: str, expiry: IggyExpiry | None = None
    ) -> Awaitable[info.RawPersonalAccessToken]:
        """A token for the user that is logged in. The server shows it only this once."""
        name, lifetime = text(name, "name"), opts.expiry_us(expiry, "expiry")
        return self._session.fetch(info.RawPersonalAccessToken, native.token_create, name, lifetime)

    def get_personal_access_tokens(self) -> Awaitable[list[info.PersonalAccessTokenInfo]]:
        return self._session.fetch(info.PersonalAccessTokenInfo._from_all, native.token_list)

    def delete_personal_access_token(self, name: str) -> Awaitable[None]:
        return self._session.call(native.token_delete, text(name, "name"))

    # Streams

    def create_stream(
        self, name: str, options: StreamOptions | dict[str, str] | None = None
    ) -> Awaitable[info.StreamDetails]:
        """A dict stands for StreamOptions(raw=...), here and in update_stream()."""
        name, extra = text(name, "name"), stream_pairs(options)
        return self._session.fetch(info.StreamDetails._from, native.stream_create, name, extra)

    def get_stream(self, stream_id: str | int) -> Awaitable[info.StreamDetails | None]:
        stream = ref(stream_id, "stream_id")
        return self._session.find(info.StreamDetails._from, native.stream_get, stream)

    def get_streams(self) -> Awaitable[list[info.Stream]]:
        return self._session.fetch(info.Stream._from_all, native.stream_list)

    def update_stream(
        self, stream_id: str | int, name: str, options: StreamOptions | dict[str, str] | None = None
    ) -> Awaitable[None]:
        stream, extra = ref(stream_id, "stream_id"), stream_pairs(options)
        return self._session.call(native.stream_update, stream, text(name, "name"), extra)

    def delete_stream(self, stream_id: str | int) -> Awaitable[None]:
        return self._session.call(native.stream_delete, ref(stream_id, "stream_id"))

    def purge_stream(self, stream_id: str | int) -> Awaitable[None]:
        """Removes the messages and stored offsets of all its topics."""
        return self._session.call(native.stream_purge, ref(stream_id, "stream_id"))

    # Topics and partitions

    def create_topic(
        self,
        stream: str | int,
        name: str,
        partitions_count: int,
        compression_algorithm: str | None = None,
        message_expiry: IggyExpiry | None = None,
        max_topic_size: MaxTopicSize | None = None,
        segment_size: int | None = None,
        durability: Durability | None = None,
        consumer_offset_durability: Durability | None = None,
        messages_required_to_save: int | None = None,
        size_of_messages_required_to_save: int | None = None,
        preallocate_segments: bool | None = None,
        options: dict[str, str] | None = None,
    ) -> Awaitable[None]:
        """`options` sets any that describe_options() lists. A named argument wins over its key."""
        count, size = messages_required_to_save, size_of_messages_required_to_save
        compression = opts.compression(compression_algorithm)
        extra = option_pairs(
            options,
            compression_algorithm=None if compression == "none" else compression,
            messages_required_to_save=None if count is None else HeaderValue.UnsignedInt32(count),
            size_of_messages_required_to_save=(
                None if size is None else HeaderValue.UnsignedInt64(size)
            ),
            preallocate_segments=checks.optional(checks.flag)(
                preallocate_segments, "preallocate_segments"
            ),
        )
        chosen = TopicOptions(
            u32(partitions_count, "partitions_count") or checks.ZERO,
            opts.durability_code(durability, "durability"),
            opts.durability_code(consumer_offset_durability, "consumer_offset_durability"),
            opts.expiry_us(message_expiry, "message_expiry"),
            opts.size_bytes(max_topic_size, "max_topic_size"),
            checks.optional(checks.u64)(segment_size, "segment_size") or 0,
            extra,
        )
        stream, name = ref(stream, "stream"), text(name, "name")
        return self._session.call(native.topic_create, stream, name, chosen)

    def get_topic(
        self, stream_id: str | int, topic_id: str | int
    ) -> Awaitable[info.TopicDetails | None]:
        topic = topic_ref(stream_id, topic_id)
        return self._session.find(info.TopicDetails._from, native.topic_get, topic)

    def get_topics(self, stream_id: str | int) -> Awaitable[list[info.Topic]]:
        stream = ref(stream_id, "stream_id")
        return self._session.fetch(info.Topic._from_all, native.topic_list, stream)

    def update_topic(
        self,
        stream_id: str | int,
        topic_id: str | int,
        name: str,
        compression_algorithm: str | None = None,
        message_expiry: IggyExpiry | None = None,
        max_topic_size: MaxTopicSize | None = None,
        options: dict[str, str] | None = None,
    ) -> Awaitable[None]:
        """What is None stays as it is."""
        # A zero field would leave the option out, so ServerDefault goes by its key.
        default = HeaderValue.UnsignedInt64(0)
        extra = option_pairs(
            options,
            compression_algorithm=opts.compression(compression_algorithm),
            message_expiry=default if message_expiry == IggyExpiry.ServerDefault() else None,
            max_topic_size=default if max_topic_size == MaxTopicSize.ServerDefault() else None,
        )
        chosen = TopicOptions(
            message_expiry_us=opts.expiry_us(message_expiry, "message_expiry"),
            max_size=opts.size_bytes(max_topic_size, "max_topic_size"),
            extra=extra,
        )
        topic = topic_ref(stream_id, topic_id)
        return self._session.call(native.topic_update, topic, text(name, "name"), chosen)

    def delete_topic(self, stream_id: str | int, topic_id: str | int) -> Awaitable[None]:
        return self._session.call(native.topic_delete, topic_ref(stream_id, topic_id))

    def purge_topic(self, stream_id: str | int, topic_id: str | int) -> Awaitable[None]:
        """Removes its messages and stored offsets."""
        return self._session.call(native.topic_purge, topic_ref(stream_id, topic_id))

    def create_partitions(
        self, stream_id: str | int, topic_id: str | int, partitions_count: int
    ) -> Awaitable[None]:
        count = u32(partitions_count, "partitions_count")
        return self._session.call(native.partitions_add, topic_ref(stream_id, topic_id), count)

    def delete_partitions(
        self, stream_id: str | int, topic_id: str | int, partitions_count: int
    ) -> Awaitable[None]:
        """Deletes those with the highest numbers, and their messages."""
        count = u32(partitions_count, "partitions_count")
        return self._session.call(native.partitions_delete, topic_ref(stream_id, topic_id), count)

    def delete_segments(
        self, stream_id: str | int, topic_id: str | int, partition_id: int, segments_count: int
    ) -> Awaitable[None]:
        """Deletes up to that many of the partition's oldest full segments.

        It stops at one that a consumer with a stored offset has yet to finish.
        """
        return self._session.call(
            native.partition_delete_segments,
            topic_ref(stream_id, topic_id),
            u32(partition_id, "partition_id"),
            u32(segments_count, "segments_count"),
        )

    def flush_unsaved_buffer(
        self, stream_id: str | int, topic_id: str | int, partition_id: int
    ) -> Awaitable[None]:
        """Resolves once all that the partition has acknowledged is on the disk."""
        partition = u32(partition_id, "partition_id")
        return self._session.call(native.partition_sync, topic_ref(stream_id, topic_id), partition)

    # Consumer groups and stored offsets

    def create_consumer_group(
        self, stream_id: str | int, topic_id: str | int, name: str
    ) -> Awaitable[None]:
        topic = topic_ref(stream_id, topic_id)
        return self._session.call(native.group_create, topic, text(name, "name"))

    def get_consumer_group(
        self, stream_id: str | int, topic_id: str | int, group_id: str | int
    ) -> Awaitable[info.ConsumerGroupDetails | None]:
        topic, group = topic_ref(stream_id, topic_id), ref(group_id, "group_id")
        return self._session.find(info.ConsumerGroupDetails._from, native.group_get, topic, group)

    def get_consumer_groups(
        self, stream_id: str | int, topic_id: str | int
    ) -> Awaitable[list[info.ConsumerGroup]]:
        topic = topic_ref(stream_id, topic_id)
        return self._session.fetch(info.ConsumerGroup._from_all, native.group_list, topic)

    def delete_consumer_group(
        self, stream_id: str | int, topic_id: str | int, group_id: str | int
    ) -> Awaitable[None]:
        topic, group = topic_ref(stream_id, topic_id), ref(group_id, "group_id")
        return self._session.call(native.group_delete, topic, group)

    def join_consumer_group(
        self, stream_id: str | int, topic_id: str | int, group_id: str | int
    ) -> Awaitable[None]:
        """The client is a member until it leaves, logs out or loses its connection."""
        topic, group = topic_ref(stream_id, topic_id), ref(group_id, "group_id")
        return self._session.call(native.group_join, topic, group)

    def leave_consumer_group(
        self, stream_id: str | int, topic_id: str | int, group_id: str | int
    ) -> Awaitable[None]:
        topic, group = topic_ref(stream_id, topic_id), ref(group_id, "group_id")
        return self._session.call(native.group_leave, topic, group)

    def get_consumer_offset(
        self, consumer: Consumer, stream_id: str | int, topic_id: str | int, partition_id: int
    ) -> Awaitable[int | None]:
        """The offset of the last message that it is stored to have read."""
        topic, whose = topic_ref(stream_id, topic_id), opts.consumer_ref(consumer)
        partition = u32(partition_id, "partition_id")
        return self._session.find(int, native.offset_get, topic, whose, partition)

    def store_consumer_offset(
        self,
        consumer: Consumer,
        stream_id: str | int,
        topic_id: str | int,
        partition_id: int,
        offset: int,
    ) -> Awaitable[None]:
        topic, whose = topic_ref(stream_id, topic_id), opts.consumer_ref(consumer)
        partition, offset = u32(partition_id, "partition_id"), checks.u64(offset, "offset")
        return self._session.call(native.offset_store, topic, whose, partition, offset)

    def delete_consumer_offset(
        self, consumer: Consumer, stream_id: str | int, topic_id: str | int, partition_id: int
    ) -> Awaitable[None]:
        topic, whose = topic_ref(stream_id, topic_id), opts.consumer_ref(consumer)
        partition = u32(partition_id, "partition_id")
        return self._session.call(native.offset_delete, topic, whose, partition)

    # Barrier groups and their cuts. All but locate_cut() need `manage_servers`.

    def define_barrier(
        self,
        group: str,
        topics: Iterable[str | tuple[str | int, str | int]],
        *,
        interval: timedelta | None = None,
        retained_cuts: int = 100,
        pin: bool = False,
    ) -> Awaitable[BarrierGroup]:
        """Creates a group, or replaces its definition and keeps its cuts.

        A topic is "STREAM/TOPIC" or (stream, topic). Without `interval`, cuts are only triggered.
        With `pin`, retention and compaction spare what the retained cuts need.
        """
        return self._session.fetch(
            BarrierGroup._from,
            native.barrier_define,
            text(group, "group"),
            tuple(map(member_ref, topics)),
            opts.period_us(interval, "interval"),
            _count(retained_cuts, "retained_cuts"),
            checks.flag(pin, "pin"),
        )

    def get_barrier(self, group: str) -> Awaitable[BarrierGroup | None]:
        return self._session.find(
            lambda rows: BarrierGroup._from(rows[0]), native.barrier_describe, text(group, "group")
        )

    def get_barriers(self) -> Awaitable[list[BarrierGroup]]:
        return self._session.fetch(BarrierGroup._from_all, native.barrier_describe, None)

    def delete_barrier(self, group: str) -> Awaitable[None]:
        return self._session.call(native.barrier_delete, text(group, "group"))

    def trigger_barrier(self, group: str) -> Awaitable[BarrierCut]:
        """Takes a cut, and resolves once it is on disk. It may be partial: see `is_complete`."""
        return self._session.fetch(BarrierCut._from, native.barrier_trigger, text(group, "group"))

    def get_cuts(
        self, group: str, *, from_epoch: int = 0, count: int | None = None, consumers: bool = False
    ) -> Awaitable[list[BarrierCut]]:
        """The retained cuts, oldest first and partial ones too, and if asked their `consumers`."""
        return self._session.fetch(
            BarrierCut._from_all,
            native.cut_list,
            text(group, "group"),
            checks.between(0, EPOCH_MAX)(from_epoch, "from_epoch"),
            checks.optional(_count)(count, "count") or 0,
            checks.flag(consumers, "consumers"),
        )

    def locate_cut(
        self, stream: str | int, topic: str | int, cut: BarrierCut | str, epoch: int | None = None
    ) -> Awaitable[CutLocation]:
        """Where a cut lies in a topic, also after a rename. It needs only the right to poll that.

        `cut` is a BarrierCut, or a group's name: that means its cut of `epoch`, by default the
        newest complete one. The cut must be complete, and still retained.
        """
        arguments = cut_ref(cut, epoch), topic_ref(stream, topic)
        return self._session.fetch(CutLocation._from, native.cut_locate, *arguments)
