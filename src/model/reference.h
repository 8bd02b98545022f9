/* How requests name things. Names are borrowed from the request. */
#pragma once

#include "base/bytes.h"

enum { NAME_BYTES_MAX = 255 };

/* A stream, topic, group, user or consumer: by name if it has one, else by id. */
struct reference {
    uint32_t id;
    struct bytes name;
};

static inline bool reference_is_name(struct reference reference)
{
    return reference.name.size > 0;
}

/* 'orders' or 7, for messages. */
struct reference_text {
    char text[NAME_BYTES_MAX + 3];
};
struct reference_text reference_format(struct reference reference);

#define NAME_RULE "a name is 1 to 255 bytes of UTF-8"
bool name_is_valid(struct bytes name);

enum consumer_kind { CONSUMER_SINGLE = 1, CONSUMER_GROUP = 2, CONSUMER_EXTERNAL_GROUP = 3 };

struct consumer {
    enum consumer_kind kind;
    struct reference reference;
};

enum partitioning_kind { PARTITIONING_BALANCED = 1, PARTITIONING_ID = 2, PARTITIONING_KEY = 3 };

struct partitioning {
    enum partitioning_kind kind;
    uint32_t id;
    struct bytes key;
};

enum poll_from {
    POLL_FROM_OFFSET = 1,
    POLL_FROM_TIME = 2,
    POLL_FROM_FIRST = 3,
    POLL_FROM_LAST = 4,
    POLL_FROM_NEXT = 5,
};
