#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "connect/sources/fluss/internal.h"

#define QUICK_RETRY_US (200 * MILLISECOND_US)
#define RETRY_US SECOND_US
#define PATIENCE_US (3 * SECOND_US)

struct bucket_name bucket_name(const struct bucket *bucket)
{
    struct bucket_name name;
    const char *partition = bucket->partition->name;
    (void)snprintf(name.text, sizeof name.text, "bucket %u%s%.200s", bucket->number,
                   partition[0] != '\0' ? " of partition " : "", partition);
    return name;
}

static void blame_offset(const struct bucket *bucket, struct hr_error *err)
{
    if (bucket->need == NEEDS_EARLIEST || bucket->need == NEEDS_LATEST)
        error_prefix(err, "find its start");
    else
        error_prefix(err, "offset %" PRIu64, bucket->position.offset);
}

void bucket_blame(const struct bucket *bucket, struct hr_error *err)
{
    blame_offset(bucket, err);
    error_prefix(err, "%s", bucket_name(bucket).text);
}

void bucket_fail(struct fluss *fluss, struct bucket *bucket, const struct hr_error *cause)
{
    bucket->retry_us = clock_steady_us() + RETRY_US;
    if (cause->status == HR_CANCELLED)
        return;
    struct hr_error error = *cause;
    blame_offset(bucket, &error);
    connector_report(fluss->connector, bucket_name(bucket).text, &error);
    bucket->is_reported = true;
}

void bucket_stumble(struct fluss *fluss, struct bucket *bucket, const struct hr_error *cause)
{
    uint64_t now_us = clock_steady_us();
    if (bucket->failing_since_us == 0)
        bucket->failing_since_us = now_us;
    if (now_us - bucket->failing_since_us < PATIENCE_US)
        bucket->retry_us = now_us + QUICK_RETRY_US;
    else
        bucket_fail(fluss, bucket, cause);
    fluss->refresh_us = MIN(fluss->refresh_us, bucket->retry_us);
}

void bucket_refused(struct fluss *fluss, struct bucket *bucket, int32_t code, const char *message)
{
    struct hr_error cause;
    fluss_refusal(code, message, &cause);
    if (code == FLUSS_NOT_LEADER || code == FLUSS_UNKNOWN_BUCKET || code == FLUSS_NO_LEADER ||
        code == FLUSS_NO_TABLE || code == FLUSS_NO_PARTITION)
        bucket_stumble(fluss, bucket, &cause);
    else
        bucket_fail(fluss, bucket, &cause);
}

/* Passing offsets over cannot be undone, and a new leader may not know its tiered segments yet. So
 * Fluss must say it twice. */
void bucket_out_of_range(struct bucket *bucket)
{
    if (bucket->was_out_of_range)
        bucket->need = NEEDS_RANGE;
    else
        bucket->retry_us = clock_steady_us() + RETRY_US;
}

void bucket_recover(struct fluss *fluss, struct bucket *bucket)
{
    if (bucket->is_reported)
        connector_clear(fluss->connector, bucket_name(bucket).text);
    bucket->is_reported = false;
    bucket->failing_since_us = 0;
}

enum hr_status bucket_advance(struct bucket *bucket, uint64_t offset, struct hr_error *err)
{
    bucket->position.offset = offset;
    if (bucket->split == NULL)
        return HR_OK;
    uint8_t encoded[FLUSS_POSITION_SIZE];
    return split_advance(bucket->split, fluss_position_encode(&bucket->position, encoded), 0, err);
}

void bucket_update_lag(const struct bucket *bucket)
{
    uint64_t offset = bucket->position.offset;
    split_set_lag(bucket->split, MAX(bucket->end_offset, offset) - offset);
}
