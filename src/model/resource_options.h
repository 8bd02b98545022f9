/* Iggy 0.10's view of streams, topics and users: each is a set of keys, its name among them, of
 * which an update sets some and resets others. */
#pragma once

#include "model/topic_options.h"

/* The numbers of both are Iggy's. */
enum resource_scope { RESOURCE_TOPIC = 1, RESOURCE_STREAM = 2, RESOURCE_USER = 3 };

enum option_flag {
    OPTION_UPDATABLE = 1,
    OPTION_RESETTABLE = 2,
    OPTION_SECRET = 4,
    OPTION_READ_ONLY = 8,
    OPTION_CRITICAL = 16,
};

/* The keys that Iggy has, in its order. False after the last. */
MUST_USE bool resource_options_describe(enum resource_scope scope, size_t index,
                                        struct option_description *out, unsigned *out_flags);

/* Of any key that the scope has, ours too. */
unsigned resource_option_flags(enum resource_scope scope, struct bytes key);

/* What is empty or zero stays as it is. The name points into the update. */
struct resource_patch {
    struct bytes name;
    unsigned user_status;
    struct buffer topic_options; /* a block of pairs; the caller frees it, whatever the result */
    uint32_t topic_resets;       /* a bit for each enum topic_option */
};

/* `set` is a block of pairs, and `resets` are keys, each behind a u8 size. It checks the keys;
 * values are checked by what applies them. */
MUST_USE enum hr_status resource_patch_read(enum resource_scope scope, struct bytes set,
                                            struct bytes resets, struct resource_patch *out,
                                            struct hr_error *err);
