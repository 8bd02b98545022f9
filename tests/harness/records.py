"""The records in replies. Fields are declared in wire order."""

from dataclasses import dataclass, field

from harness.wire import Reader, Typed


@dataclass
class Login:
    user_id: int
    session: int
    protocol: int
    server_version: str

    @classmethod
    def read(cls, r: Reader) -> "Login":
        return cls(*r.unpack("IQI"), r.s8())


@dataclass
class Partition:
    id: int
    created: int
    segments: int
    current_offset: int
    size: int
    messages: int

    @classmethod
    def read(cls, r: Reader) -> "Partition":
        return cls(*r.unpack("IQIQQQ"))


@dataclass
class Topic:
    id: int
    created: int
    partition_count: int
    expiry: int
    compression: int
    max_size: int
    size: int
    messages: int
    name: str
    explicit: dict[str, Typed]
    defaulted: dict[str, Typed]
    partitions: list[Partition] = field(default_factory=list)

    @classmethod
    def read(cls, r: Reader) -> "Topic":
        return cls(*r.unpack("IQIQBQQQ"), r.s8(), r.options(), r.options())

    @classmethod
    def read_details(cls, r: Reader) -> "Topic":
        topic = cls.read(r)
        topic.partitions = [Partition.read(r) for _ in range(topic.partition_count)]
        return topic


@dataclass
class Stream:
    id: int
    created: int
    topic_count: int
    size: int
    messages: int
    name: str
    options: dict[str, Typed]
    topics: list[Topic] = field(default_factory=list)

    @classmethod
    def read(cls, r: Reader) -> "Stream":
        return cls(*r.unpack("IQIQQ"), r.s8(), r.options())

    @classmethod
    def read_details(cls, r: Reader) -> "Stream":
        stream = cls.read(r)
        stream.topics = [Topic.read(r) for _ in range(stream.topic_count)]
        return stream


@dataclass
class ConsumerGroup:
    id: int
    partition_count: int
    member_count: int
    name: str
    members: dict[int, list[int]] = field(default_factory=dict)

    @classmethod
    def read(cls, r: Reader) -> "ConsumerGroup":
        return cls(*r.unpack("III"), r.s8())

    @classmethod
    def read_details(cls, r: Reader) -> "ConsumerGroup":
        group = cls.read(r)
        group.members = {r.u32(): r.counted(Reader.u32) for _ in range(group.member_count)}
        return group


@dataclass
class Assignment:
    generation: int
    partitions: list[int]

    @classmethod
    def read(cls, r: Reader) -> "Assignment":
        return cls(r.u64(), r.counted(Reader.u32))


@dataclass
class User:
    id: int
    created: int
    status: int
    name: str
    options: dict[str, Typed]
    permissions: bytes | None = None

    @classmethod
    def read(cls, r: Reader) -> "User":
        return cls(*r.unpack("IQB"), r.s8(), r.options())

    @classmethod
    def read_details(cls, r: Reader) -> "User":
        user = cls.read(r)
        if r.u8():
            user.permissions = r.s32()
        else:
            assert r.take(3) == bytes(3), "no permissions is four zero bytes in a reply"
        return user


@dataclass
class ClientInfo:
    id: int
    user_id: int
    transport: int
    address: str
    group_count: int
    groups: list[tuple[int, int, int]] = field(default_factory=list)

    @classmethod
    def read(cls, r: Reader) -> "ClientInfo":
        return cls(*r.unpack("IIB"), r.s32().decode(), r.u32())

    @classmethod
    def read_details(cls, r: Reader) -> "ClientInfo":
        client = cls.read(r)
        client.groups = [r.unpack("III") for _ in range(client.group_count)]
        return client


@dataclass
class Node:
    name: str
    host: str
    tcp_port: int
    quic_port: int
    http_port: int
    websocket_port: int
    role: int
    status: int

    @classmethod
    def read(cls, r: Reader) -> "Node":
        return cls(r.s32().decode(), r.s32().decode(), *r.unpack("HHHHBB"))


@dataclass
class OptionSpec:
    key: str
    default: Typed
    text: str

    @classmethod
    def read(cls, r: Reader) -> "OptionSpec":
        return cls(r.s8(), Typed(r.u8(), r.s32()), r.s32().decode())


@dataclass
class Confirmation:
    stream: int
    topic: int
    partition: int
    offset: int

    @classmethod
    def read(cls, r: Reader) -> "Confirmation":
        assert r.u32() == 1, "a send is confirmed exactly once"
        return cls(*r.unpack("IIIQ"))


@dataclass
class Offset:
    partition: int
    current: int
    stored: int

    @classmethod
    def read(cls, r: Reader) -> "Offset":
        return cls(*r.unpack("IQQ"))


@dataclass
class Stats:
    pid: int
    cpu: float
    total_cpu: float
    memory: int
    total_memory: int
    available_memory: int
    run_time: int
    start_time: int
    read_bytes: int
    written_bytes: int
    message_bytes: int
    streams: int
    topics: int
    partitions: int
    segments: int
    messages: int
    clients: int
    groups: int
    host: str
    os: str
    os_version: str
    kernel: str
    server_version: str
    semver: int
    cache_entries: int
    threads: int
    free_disk: int
    total_disk: int

    @classmethod
    def read(cls, r: Reader) -> "Stats":
        figures = r.unpack("I2f8Q4IQ2I")
        texts = [r.s32().decode() for _ in range(5)]
        return cls(*figures, *texts, *r.unpack("3I2Q"))
