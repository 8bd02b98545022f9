/* Results and errors, shared by every Headrace interface. */
#ifndef HEADRACE_STATUS_H
#define HEADRACE_STATUS_H

#include <stdint.h>

#define HR_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers never change. Later releases add more, so treat an unknown one as a failure. */
enum hr_status {
    /* This process and its machine. */
    HR_OK = 0,
    HR_INVALID_ARGUMENT = 1,
    HR_NO_MEMORY = 2,
    HR_IO = 3, /* a file or system call failed */
    HR_DISK_FULL = 4,
    HR_DAMAGED = 5, /* stored bytes fail their checksum */
    HR_UNSUPPORTED = 6,
    HR_WOULD_BLOCK = 7,
    HR_IN_USE = 8,    /* another process has the address or directory, or the batch is in flight */
    HR_NOT_FOUND = 9, /* also a send's stream, topic or partition */
    HR_TOO_LARGE = 10,
    HR_CANCELLED = 11,

    /* The connection. */
    HR_TIMEOUT = 100,
    HR_DISCONNECTED = 101,
    HR_TLS = 102,
    HR_MALFORMED = 103, /* bytes that break the protocol */
    HR_UNKNOWN_COMMAND = 104,
    HR_INCOMPATIBLE_VERSION = 105,
    HR_STALE_CLIENT = 106,    /* evicted for missing heartbeats */
    HR_SERVER_ERROR = 107,    /* a refusal with no closer status; see hr_error.code */
    HR_NOT_CONNECTED = 108,   /* there was no connection, so the request was never sent */
    HR_BUSY = 109,            /* too much of its kind is under way; try again later */
    HR_REQUEST_TOO_OLD = 110, /* it repeats one whose result is no longer known */

    /* Users and access. */
    HR_UNAUTHENTICATED = 200,
    HR_DENIED = 201,
    HR_BAD_CREDENTIALS = 202,
    HR_BAD_TOKEN = 203,
    HR_USER_NOT_FOUND = 204,
    HR_USER_EXISTS = 205,
    HR_INVALID_USERNAME = 206,
    HR_INVALID_PASSWORD = 207,
    HR_INVALID_USER_STATUS = 208,
    HR_TOO_MANY_USERS = 209,
    HR_ROOT_NOT_DELETABLE = 210,
    HR_ROOT_NOT_RESTRICTABLE = 211,
    HR_TOKEN_NOT_FOUND = 212,
    HR_TOKEN_EXISTS = 213,
    HR_INVALID_TOKEN_NAME = 214,
    HR_TOO_MANY_TOKENS = 215,

    /* Streams, topics and partitions. A send to a missing one gives HR_NOT_FOUND instead, as Iggy's
     * protocol does not say which is missing. */
    HR_STREAM_NOT_FOUND = 300,
    HR_STREAM_EXISTS = 301,
    HR_INVALID_STREAM_NAME = 302,
    HR_TOO_MANY_STREAMS = 303,
    HR_TOPIC_NOT_FOUND = 304,
    HR_TOPIC_EXISTS = 305,
    HR_INVALID_TOPIC_NAME = 306,
    HR_TOO_MANY_TOPICS = 307,
    HR_INVALID_TOPIC_SIZE = 308,
    HR_PARTITION_NOT_FOUND = 309,
    HR_INVALID_PARTITION_COUNT = 310,
    HR_TOO_MANY_PARTITIONS = 311,
    HR_UNKNOWN_OPTION = 312,
    HR_INVALID_OPTION = 313,
    HR_OPTION_NOT_UPDATABLE = 314,
    HR_READ_ONLY_OPTION = 315,
    HR_AGAINST_POLICY = 316,     /* the topic's options rule it out, or a pinned cut does */
    HR_PARTITION_REPLACED = 317, /* it was purged or created again since the client saw it */
    HR_PARTITIONS_FIXED = 318,   /* by the topic's partition_resize_policy */
    HR_OPTION_NOT_RESETTABLE = 319,
    HR_INVALID_REPLICATION = 320,

    /* Messages. */
    HR_BAD_MESSAGE_CHECKSUM = 400,
    HR_BAD_BATCH_CHECKSUM = 401,
    HR_INVALID_MESSAGE_COUNT = 402,
    HR_PAYLOAD_TOO_LARGE = 403,
    HR_HEADERS_TOO_LARGE = 404,
    HR_INVALID_RECORD = 405,
    HR_INVALID_TIME = 406,
    HR_KEY_REQUIRED = 407, /* by a compacted topic */

    /* Consumers and groups. */
    HR_OFFSET_NOT_FOUND = 500,
    HR_INVALID_OFFSET = 501,
    HR_TOO_MANY_OFFSETS = 502,
    HR_GROUP_NOT_FOUND = 503,
    HR_GROUP_EXISTS = 504,
    HR_INVALID_GROUP_NAME = 505,
    HR_NOT_A_MEMBER = 506,
    HR_PARTITION_NOT_OWNED = 507,
    HR_NO_MESSAGE = 508,   /* none came in the time given */
    HR_END_REACHED = 509,  /* by a consumer that was to stop there */
    HR_GROUP_IN_USE = 510, /* it has members */
    HR_GROUP_FULL = 511,
    HR_REBALANCING = 512, /* this and the next four are for the members of Kafka groups */
    HR_STALE_GENERATION = 513,
    HR_MEMBER_ID_REQUIRED = 514,
    HR_NO_COMMON_PROTOCOL = 515,
    HR_INVALID_SESSION_TIMEOUT = 516,
    HR_FENCED = 517, /* a newer instance has taken over */

    /* Producers. */
    HR_BUFFER_FULL = 600,
    HR_BUFFER_TIMEOUT = 601,
    HR_PRODUCER_CLOSED = 602,
    HR_OUT_OF_SEQUENCE = 603, /* the partition has a later batch of this producer */
    HR_OUTCOME_UNKNOWN = 604, /* the server can no longer tell whether it has a repeated batch */
    HR_UNKNOWN_PRODUCER = 605,
    HR_PARTITION_REQUIRED = 606, /* a producer's batch must name it */

    /* The change log and encryption. */
    HR_INVALID_QUERY = 700,
    HR_INVALID_ENCRYPTION_KEY = 701,
    HR_ENCRYPTION_UNAVAILABLE = 702, /* the server has no key of its own */
    HR_CANNOT_DECRYPT = 703,

    /* Barrier groups and their cuts. */
    HR_BARRIER_NOT_FOUND = 800,
    HR_INVALID_BARRIER = 801, /* a definition that breaks a rule */
    HR_CUT_NOT_FOUND = 802,
    HR_CUT_UNUSABLE = 803,   /* it is partial, or not of this topic as it is now */
    HR_BARRIER_FORMAT = 804, /* a record of the state topic does not match its layout */
};

/* Filled in by a call that fails, and left alone by one that succeeds. Holds no pointers. */
struct hr_error {
    enum hr_status status;
    uint32_t code;     /* Iggy's number for it, as the server sent it; or 0 if there is none */
    char message[504]; /* the cause, for people; always terminated */
};

/* A static string such as "topic_not_found", or "unknown". Any thread. */
HR_API const char *hr_status_name(enum hr_status status);

#ifdef __cplusplus
}
#endif

#endif
