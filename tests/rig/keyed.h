/* Batches of keyed records in both encodings, for logs on the rig. A record can be made again from
 * its key and its serial number. */
#pragma once

#include "record/compression.h"
#include "rig/log_rig.h"

enum { KEYED_NO_KEY = 0, KEYED_AS_IGGY = CODEC_ZSTD + 1, KEYED_FORMS = KEYED_AS_IGGY + 1 };

struct keyed {
    uint32_t key;
    uint32_t serial;
    uint32_t value_size; /* 0 for a tombstone */
};

/* `form` is a codec of Kafka's, or KEYED_AS_IGGY. Commits until the append is done. */
enum hr_status keyed_append(struct log_rig *rig, unsigned form, const struct keyed *records,
                            uint32_t count, uint64_t producer_id);

/* Whether a record that was read is this one, to the byte. */
bool keyed_matches(const struct keyed *expected, const struct record *record);

/* The form of the cursor's batch, which has records. Fails the test at a wrong CRC. */
unsigned keyed_form(struct cursor *cursor);
