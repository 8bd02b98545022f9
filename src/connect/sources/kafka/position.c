#include "connect/sources/kafka/position.h"

#include "base/reader.h"

enum { VERSION = 1 };
enum { OFFSET_AT = 1, FLAG_AT = 9, ANCHOR_AT = 10, HASH_AT = 18, ORIGIN_AT = 26, TEXTS_AT = 34 };

void copy_position_update(struct buffer *encoded, const struct hr_kafka_sync_position *kafka,
                          uint64_t origin)
{
    store_u64(encoded->data + OFFSET_AT, kafka->offset);
    encoded->data[FLAG_AT] = kafka->has_anchor;
    store_u64(encoded->data + ANCHOR_AT, kafka->anchor_offset);
    store_u64(encoded->data + HASH_AT, kafka->anchor_hash);
    store_u64(encoded->data + ORIGIN_AT, origin);
}

void copy_position_encode(const struct copy_position *position, struct buffer *out)
{
    out->size = 0;
    buffer_put_u8(out, VERSION);
    buffer_put_zeros(out, TEXTS_AT - OFFSET_AT);
    buffer_put_sized8(out, position->cluster_id);
    buffer_put_sized8(out, position->broker);
    if (!out->failed)
        copy_position_update(out, &position->kafka, position->origin);
}

enum hr_status copy_position_decode(struct bytes encoded, struct copy_position *out,
                                    struct hr_error *err)
{
    struct reader r = reader_of(encoded);
    reader_require(&r, reader_u8(&r) == VERSION);
    out->kafka.offset = reader_u64(&r);
    out->kafka.has_anchor = reader_flag(&r);
    out->kafka.anchor_offset = reader_u64(&r);
    out->kafka.anchor_hash = reader_u64(&r);
    out->origin = reader_u64(&r);
    out->cluster_id = reader_sized8(&r);
    out->broker = reader_sized8(&r);
    if (!reader_finish(&r) || out->kafka.offset > INT64_MAX)
        return error_set(err, HR_AGAINST_POLICY,
                         "its stored position is of a later release, or of another program");
    return HR_OK;
}

enum hr_status copy_position_check_cluster(const struct copy_position *position,
                                           const char *cluster_id, struct hr_error *err)
{
    if (position->cluster_id.size == 0 || cluster_id[0] == '\0' ||
        bytes_equal(position->cluster_id, bytes_of_text(cluster_id)))
        return HR_OK;
    return error_set(err, HR_AGAINST_POLICY,
                     "it was copied from another cluster: %.*s at %.*s, and this is %s",
                     BYTES_TEXT(position->cluster_id), BYTES_TEXT(position->broker), cluster_id);
}
