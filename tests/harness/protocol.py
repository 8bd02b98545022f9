"""The numbers of Iggy's binary protocol."""

from enum import Enum, IntEnum

HEADER_BYTES = 256
FRAME_BYTES_MAX = 64 * 1024 * 1024
U32_MAX = 2**32 - 1
U64_MAX = 2**64 - 1

# The partition in the reply to a poll by a group member that does not own what it asked for.
NOT_OWNED = U32_MAX


def version_word(major: int, minor: int, patch: int) -> int:
    return major << 20 | minor << 10 | patch


VERSION = version_word(0, 11, 0)
VERSION_OF_0_10 = version_word(0, 12, 2)
VERSION_OF_PREVIEWS = version_word(0, 12, 0)


class Kind(IntEnum):
    REQUEST = 5
    REPLY = 8
    EVICTION = 13


# The one operation whose header also carries a command code.
READ_OPERATION = 2


class Command(Enum):
    """Each value is (command code, operation)."""

    PING = 1, 2
    STATS = 10, 2
    SNAPSHOT = 11, 2
    CLUSTER_METADATA = 12, 2
    DESCRIBE_OPTIONS = 13, 2
    BIND = 15, 2
    UPDATE_RESOURCE = 16, 150
    GET_CHANGES = 17, 2
    GET_ME = 20, 2
    GET_CLIENT = 21, 2
    GET_CLIENTS = 22, 2
    GET_USER = 31, 2
    GET_USERS = 32, 2
    CREATE_USER = 33, 141
    DELETE_USER = 34, 143
    UPDATE_USER = 35, 142
    UPDATE_PERMISSIONS = 36, 145
    CHANGE_PASSWORD = 37, 144
    LOGOUT = 39, 3
    LOGIN = 40, 1
    GET_TOKENS = 41, 2
    CREATE_TOKEN = 42, 146
    DELETE_TOKEN = 43, 147
    POLL = 100, 2
    SEND = 101, 160
    FLUSH = 102, 2
    GET_ROUTE = 105, 2
    DEFERRED_POLL = 106, 2
    AWAIT_MESSAGES = 107, 2
    CANCEL_POLL = 108, 2
    GROUPED_FETCH = 109, 2
    GET_OFFSET = 120, 2
    STORE_OFFSET = 121, 161
    DELETE_OFFSET = 122, 162
    GET_STREAM = 200, 2
    GET_STREAMS = 201, 2
    CREATE_STREAM = 202, 128
    DELETE_STREAM = 203, 130
    UPDATE_STREAM = 204, 129
    PURGE_STREAM = 205, 131
    GET_TOPIC = 300, 2
    GET_TOPICS = 301, 2
    CREATE_TOPIC = 302, 132
    DELETE_TOPIC = 303, 134
    UPDATE_TOPIC = 304, 133
    PURGE_TOPIC = 305, 135
    CREATE_PARTITIONS = 402, 136
    DELETE_PARTITIONS = 403, 137
    DELETE_SEGMENTS = 503, 138
    GET_GROUP = 600, 2
    GET_GROUPS = 601, 2
    CREATE_GROUP = 602, 139
    DELETE_GROUP = 603, 140
    JOIN_GROUP = 604, 148
    LEAVE_GROUP = 605, 149
    SYNC_GROUP = 606, 2
    ROUTE = 10000, 2
    PRODUCE = 10001, 2
    FETCH = 10002, 2
    CANCEL = 10003, 2
    AWAIT_CHANGES = 10004, 2
    GET_KAFKA_GROUPS = 10005, 2
    GET_KAFKA_GROUP = 10006, 2
    DELETE_KAFKA_GROUP = 10007, 2
    COMMIT_KAFKA_OFFSETS = 10008, 2
    DEFINE_BARRIER = 10009, 2
    DELETE_BARRIER = 10010, 2
    DESCRIBE_BARRIERS = 10011, 2
    TRIGGER_BARRIER = 10012, 2
    LIST_CUTS = 10013, 2
    LOCATE_CUT = 10014, 2
    BEGIN_BACKUP = 10015, 2
    READ_BACKUP = 10016, 2
    END_BACKUP = 10017, 2
    GET_KAFKA_NAME = 10018, 2
    CLAIM = 10019, 2
    APPEND = 10020, 2
    GET_EXTENTS = 10021, 2
    TRIM = 10022, 2
    GROW = 10023, 2
    COPY_KAFKA_OFFSETS = 10024, 2

    def __init__(self, code: int, operation: int):
        self.code = code
        self.operation = operation

    @property
    def has_result_section(self) -> bool:
        """Whether a successful reply opens with four zero bytes."""
        return self.operation not in (READ_OPERATION, 3, 138, 160)


class Status(IntEnum):
    ERROR = 1
    INVALID_COMMAND = 3
    INVALID_FORMAT = 4
    UNAVAILABLE = 5
    NOT_FOUND = 20
    UNAUTHENTICATED = 40
    UNAUTHORIZED = 41
    INVALID_CREDENTIALS = 42
    INVALID_USERNAME = 43
    INVALID_PASSWORD = 44
    USER_EXISTS = 46
    CANNOT_DELETE_USER = 48
    CANNOT_CHANGE_PERMISSIONS = 49
    TOKEN_EXISTS = 51
    TOO_MANY_TOKENS = 52
    NOT_ADMITTED = 58
    INVALID_ENCRYPTION_KEY = 70
    CANNOT_DECRYPT = 72
    INVALID_SIZE = 80
    REQUEST_TOO_OLD = 85
    PARTITION_REPLACED = 87
    TOO_MANY_WAITS = 90
    PRODUCER_OUT_OF_ORDER = 92
    PRODUCER_FENCED = 93
    PRODUCER_UNKNOWN = 94
    PARTITION_REQUIRED = 95
    STREAM_NOT_FOUND = 1009
    STREAM_EXISTS = 1012
    INVALID_TOPIC_SIZE = 1019
    TOPIC_NOT_FOUND = 2010
    TOPIC_EXISTS = 2013
    TOO_MANY_PARTITIONS = 2015
    INVALID_REPLICATION = 2018
    INVALID_PARTITION_COUNT = 2019
    PARTITIONS_FIXED = 2023
    PARTITION_NOT_FOUND = 3007
    OFFSET_NOT_FOUND = 3021
    TOO_MANY_OFFSETS = 3024
    DISK_FULL = 4006
    CANNOT_READ = 4011
    MESSAGE_CHECKSUM = 4027
    BATCH_CHECKSUM = 4039
    UNKNOWN_OPTION = 4041
    INVALID_OPTION = 4042
    INVALID_OFFSET = 4100
    OPTION_NOT_UPDATABLE = 4103
    OPTION_NOT_RESETTABLE = 4104
    READ_ONLY_OPTION = 4105
    ENCRYPTION_UNAVAILABLE = 4106
    GROUP_NOT_FOUND = 5000
    GROUP_EXISTS = 5004
    NOT_A_MEMBER = 5006
    PARTITION_NOT_OWNED = 5009
    IO_ERROR = 13000
    OUT_OF_SEQUENCE = 20001
    OUTCOME_UNKNOWN = 20002
    KEY_REQUIRED = 20003
    AGAINST_POLICY = 20005
    BARRIER_NOT_FOUND = 20006
    INVALID_BARRIER = 20007
    CUT_NOT_FOUND = 20008
    CUT_UNUSABLE = 20009
    FENCED = 20010
    INVALID_RECORD = 20011


# On these an SDK resends or reconnects by itself, so none may answer a lasting condition.
RETRIED_STATUSES = frozenset({8, 9, 30, 31, 40, 57, 58, 61, 304})


class Reason(IntEnum):
    """Why a client was evicted."""

    NO_SESSION = 1
    BAD_CREDENTIALS = 9
    BAD_TOKEN = 10
    INACTIVE_USER = 11
    MISSED_HEARTBEATS = 13
    WRONG_VERSION = 14
    MALFORMED_LOGIN = 15


class Strategy(IntEnum):
    OFFSET = 1
    TIMESTAMP = 2
    FIRST = 3
    LAST = 4
    NEXT = 5


class UserStatus(IntEnum):
    ACTIVE = 1
    INACTIVE = 2


class ValueKind(IntEnum):
    """The kinds of a user header or an option that the tests use."""

    RAW = 1
    STRING = 2
    BOOL = 3
    I64 = 7
    U32 = 11
    U64 = 12


GLOBAL_FLAGS = (
    "manage_servers",
    "read_servers",
    "manage_users",
    "read_users",
    "manage_streams",
    "read_streams",
    "manage_topics",
    "read_topics",
    "poll",
    "send",
)
STREAM_FLAGS = ("manage_stream", "read_stream", "manage_topics", "read_topics", "poll", "send")
TOPIC_FLAGS = ("manage_topic", "read_topic", "poll", "send")
