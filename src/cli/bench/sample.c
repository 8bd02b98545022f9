#include "cli/bench/sample.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/checksum.h"

/* Far enough above what fits into a batch to leave the exact limit to the library. */
#define PAYLOAD_BYTES_MAX (128 * MIB)

struct sample_ends {
    uint64_t first, last;
};

static struct sample_ends ends_of(const uint8_t *payload, size_t size)
{
    if (size >= sizeof(uint64_t))
        return (struct sample_ends){load_u64(payload), load_u64(payload + size - sizeof(uint64_t))};
    struct sample_ends ends = {0};
    memcpy(&ends.first, payload, size);
    return ends;
}

/* Hashes of their positions: the same bytes in every run, and none that compress. */
static void fill_payloads(uint8_t *out, size_t size)
{
    for (uint64_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint8_t word[sizeof(uint64_t)];
        store_u64(word, at);
        store_u64(word, checksum(word, sizeof word));
        memcpy(out + at, word, MIN(sizeof word, size - at));
    }
}

enum hr_status sample_build(struct sample *sample, size_t message_size, uint32_t count,
                            struct hr_error *err)
{
    *sample = (struct sample){.message_size = message_size, .count = count};
    if (message_size > PAYLOAD_BYTES_MAX / count)
        return error_set(err, HR_TOO_LARGE, "a batch must fit into a frame of 64 MiB");
    sample->payloads = malloc(message_size * count);
    sample->ends = calloc(count, sizeof *sample->ends);
    if (sample->payloads == NULL || sample->ends == NULL)
        return error_no_memory(err);
    fill_payloads(sample->payloads, message_size * count);

    enum hr_status status = hr_batch_create(&sample->batch, err);
    for (uint32_t i = 0; i < count && status == HR_OK; i++) {
        struct hr_message message = {.struct_size = sizeof message,
                                     .payload = sample->payloads + i * message_size,
                                     .payload_size = message_size};
        sample->ends[i] = ends_of(message.payload, message_size);
        status = hr_batch_add(sample->batch, &message, err);
    }
    return status;
}

void sample_free(struct sample *sample)
{
    hr_batch_free(sample->batch);
    free(sample->payloads);
    free(sample->ends);
}

static bool matches(const struct sample *sample, size_t index,
                    const struct hr_polled_message *message, bool whole)
{
    size_t size = sample->message_size;
    if (message->payload_size != size)
        return false;
    if (whole)
        return memcmp(message->payload, sample->payloads + index * size, size) == 0;
    struct sample_ends ends = ends_of(message->payload, size);
    return ends.first == sample->ends[index].first && ends.last == sample->ends[index].last;
}

enum hr_status sample_check(const struct sample *sample, struct hr_polled *polled, uint64_t offset,
                            bool whole, struct hr_error *err)
{
    size_t index = (size_t)(offset % sample->count);
    for (const struct hr_polled_message *message; (message = hr_polled_next(polled)) != NULL;
         offset++) {
        if (message->offset != offset || !matches(sample, index, message, whole))
            return error_set(err, HR_DAMAGED, "partition %" PRIu32 ": offset %" PRIu64 " %s",
                             hr_polled_partition(polled), offset,
                             message->offset != offset ? "is missing" : "is not what was sent");
        index = index + 1 < sample->count ? index + 1 : 0;
    }
    return HR_OK;
}
