/* Checking the messages that callers give, and writing them as Iggy's frames. Any thread. */
#pragma once

#include <headrace/messages.h>

#include "base/buffer.h"
#include "base/error.h"
#include "model/reference.h"
#include "wire/iggy/frame.h"

/* Of a batch. Leaves room in a request for its headers and the longest names and key. */
enum { FRAMES_BYTES_MAX = IGGY_FRAME_BYTES_MAX - 2 * KIB };

struct message {
    struct hr_message given; /* in this release's form */
    size_t headers_size;
    size_t frame_size;
};

MUST_USE enum hr_status message_read(const void *given, struct message *out, struct hr_error *err);

/* Appends a frame that is yet to be sealed. A message without an id takes `*next_id`, which zeroed
 * memory starts at random. */
void message_put(const struct message *message, uint32_t time_delta_us, struct u128 *next_id,
                 struct buffer *frames);

/* Kept in range even if the clock steps. */
static inline uint32_t message_time_delta(uint64_t origin_us, uint64_t time_us)
{
    return (uint32_t)MIN(time_us - MIN(time_us, origin_us), UINT32_MAX);
}

/* Accepts NULL options. The result borrows the key. */
MUST_USE enum hr_status message_read_partitioning(const struct hr_send_options *given,
                                                  struct partitioning *out, struct hr_error *err);
