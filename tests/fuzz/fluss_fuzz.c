/* What comes from Apache Fluss: replies, tables, schemas, batches in Arrow's format and in both
 * formats of rows; and the positions that the connectors store.
 *
 * Every row becomes JSON within its limit, or an error. Memory stays within that limit too.
 *
 * A batch is a u8 format, a u8 of flags, and two parts: its schema, or nothing for that of the
 * samples, and the batch. */
#include <isa-l/crc.h>

#include "base/arena.h"
#include "connect/sources/fluss/decoder.h"
#include "connect/sources/fluss/frame.h"
#include "connect/sources/fluss/position.h"
#include "connect/sources/kafka/position.h"
#include "fuzz/fuzz.h"
#include "json/scan.h"

enum kind { BATCH, REPLY, TABLE, POSITION, KIND_COUNT };
enum { UNSEALED = 1, SELECTS = 2, IS_PROJECTED = 4 };
enum { SIZE_MAX_BYTES = 64 * 1024, ROWS_MAX = 64 };

#define SAMPLES HEADRACE_CHECKOUT "/tests/unit/connect_fluss_samples/"

static const struct fluss_field *sample_schema(void)
{
    static struct fluss_field *schema;
    struct hr_error err;
    struct buffer json = {0};
    if (schema == NULL) {
        require(fuzz_read_file(SAMPLES "schema.json", &json));
        require_ok(fluss_schema_parse(buffer_bytes(&json), &schema, &err));
    }
    buffer_free(&json);
    return schema;
}

static void seal(struct bytes batch)
{
    enum { VERSION_AT = 12 };
    size_t at = batch.size > VERSION_AT && batch.data[VERSION_AT] == 2 ? 25 : 21;
    uint8_t *data = (uint8_t *)batch.data;
    if (batch.size >= at + 4)
        store_u32(data + at, ~crc32_iscsi(data + at + 4, (int)(batch.size - at - 4), ~0U));
}

static bool decode(struct fluss_layout *layout, enum fluss_format format, bool is_projected,
                   struct bytes encoded)
{
    struct hr_error err;
    struct fluss_batch batch;
    struct fluss_mark mark;
    bool has_mark = fluss_batch_mark(encoded, &mark);
    if (fluss_batch_parse(encoded, is_projected, &batch, NULL) != HR_OK || batch.row_count == 0)
        return false;
    require(has_mark && mark.end_offset == batch.base_offset + batch.row_count);
    struct fluss_decoder decoder = {.format = format, .size_max = SIZE_MAX_BYTES};
    enum hr_status status = fluss_decoder_begin(&decoder, layout, &batch, is_projected, NULL);
    for (uint32_t row = 0; status == HR_OK && row < MIN(batch.row_count, ROWS_MAX); row++) {
        enum fluss_change change = FLUSS_APPEND;
        struct bytes json = {0};
        status = fluss_decoder_next(&decoder, &change, NULL);
        if (status == HR_OK)
            status = fluss_decoder_finish(&decoder, &json, NULL);
        if (status == HR_OK)
            require_ok(json_scan_value(json, &err));
        require(change <= FLUSS_DELETE && json.size <= SIZE_MAX_BYTES);
    }
    require(status == HR_OK || status == HR_DAMAGED || status == HR_TOO_LARGE ||
            status == HR_UNSUPPORTED);
    require(decoder.arrow.inflated.capacity <= 4 * (size_t)SIZE_MAX_BYTES);
    require(decoder.json.text.capacity <= 4 * (size_t)SIZE_MAX_BYTES);
    fluss_decoder_free(&decoder);
    return status == HR_OK;
}

static bool run_batch(struct bytes input)
{
    struct hr_error err;
    enum fluss_format format = fuzz_byte(&input) % (FLUSS_COMPACTED + 1);
    uint8_t flags = fuzz_byte(&input);
    struct bytes json = fuzz_part(&input);
    struct fluss_field *own = NULL;
    if (json.size > 0 && fluss_schema_parse(json, &own, NULL) != HR_OK)
        return false;
    const struct fluss_field *schema = own != NULL ? own : sample_schema();
    char *last = (char *)schema->children[schema->child_count - 1].name;
    struct fluss_selection *selection = NULL;
    require_ok(fluss_selection_create(&last, (flags & SELECTS) != 0, schema, &selection, &err));
    struct fluss_layout *layout = fluss_layout_create(schema, selection);
    require(layout != NULL);
    if ((flags & UNSEALED) == 0)
        seal(input);
    bool is_accepted =
        decode(layout, format, format == FLUSS_ARROW && (flags & IS_PROJECTED) != 0, input);
    arena_free(layout);
    arena_free(selection);
    arena_free(own);
    return is_accepted;
}

static bool run_reply(struct bytes frame)
{
    static const enum fluss_call calls[] = {
        FLUSS_CALL_FETCH,  FLUSS_CALL_VERSIONS, FLUSS_CALL_TABLE,   FLUSS_CALL_PARTITIONS,
        FLUSS_CALL_SCHEMA, FLUSS_CALL_METADATA, FLUSS_CALL_OFFSETS, FLUSS_CALL_LOGIN};
    enum fluss_call call = calls[fuzz_byte(&frame) % ARRAY_LENGTH(calls)];
    void *reply = NULL;
    if (fluss_reply_parse(frame, call, 9, &reply, NULL) != HR_OK)
        return false;
    require(protobuf_c_message_check(reply));
    arena_free(reply);
    return true;
}

static bool run_table(struct bytes json)
{
    struct fluss_table *table = NULL;
    if (fluss_table_parse(json, &table, NULL) != HR_OK)
        return false;
    require(table->bucket_count >= 1 && table->bucket_count <= FLUSS_BUCKETS_MAX);
    require(table->schema.child_count > 0 && table->format <= FLUSS_COMPACTED);
    arena_free(table);
    return true;
}

static bool run_position(struct bytes stored)
{
    struct fluss_position fluss;
    struct copy_position kafka;
    uint8_t encoded[FLUSS_POSITION_SIZE];
    struct buffer again = {0};
    bool is_of_fluss = fluss_position_decode(stored, &fluss);
    if (is_of_fluss)
        require(bytes_equal(fluss_position_encode(&fluss, encoded), stored));
    if (copy_position_decode(stored, &kafka, NULL) != HR_OK)
        return is_of_fluss;
    copy_position_encode(&kafka, &again);
    require(fuzz_encoded_as(&again, stored));
    return true;
}

bool fuzz_run(struct bytes input)
{
    static bool (*const runs[KIND_COUNT])(struct bytes) = {run_batch, run_reply, run_table,
                                                           run_position};
    enum kind kind = fuzz_byte(&input) % KIND_COUNT;
    return runs[kind](input);
}

static void sow_batch(struct seeds *seeds, const char *path, enum fluss_format format,
                      uint8_t flags, bool with_schema)
{
    struct buffer *seed = seed_add(seeds, BATCH);
    buffer_put_u8(seed, (uint8_t)format);
    buffer_put_u8(seed, flags);
    require(!with_schema || fuzz_read_file(SAMPLES "schema.json", seed));
    seed_end_part(seed);
    require(fuzz_read_file(path, seed));
}

void fuzz_sow(struct seeds *seeds)
{
    sow_batch(seeds, SAMPLES "none.batch", FLUSS_ARROW, 0, false);
    sow_batch(seeds, SAMPLES "none.batch", FLUSS_ARROW, SELECTS, true);
    sow_batch(seeds, SAMPLES "lz4.batch", FLUSS_ARROW, 0, false);
    sow_batch(seeds, SAMPLES "zstd.batch", FLUSS_ARROW, SELECTS, false);
    sow_batch(seeds, SAMPLES "indexed.batch", FLUSS_INDEXED, 0, false);
    sow_batch(seeds, SAMPLES "compacted.batch", FLUSS_COMPACTED, 0, false);
    sow_batch(seeds, SAMPLES "compacted.batch", FLUSS_COMPACTED, 0, true);

    static const char fetched[] = "\0"
                                  "\0\0\0\0\x09"
                                  "\x0a\x0f\x08\x07\x12\x0b\x10\x03\x28\x2a\x42\x05records";
    buffer_put(seed_add(seeds, REPLY), fetched, sizeof fetched - 3);
    static const char failure[] = "\0\2\x08\x30\x12\2no";
    buffer_put(seed_add_refused(seeds, REPLY), failure, sizeof failure - 1);

    static const char table[] =
        "{\"bucket_count\":3,\"partition_key\":[\"a\"],"
        "\"properties\":{\"table.log.format\":\"INDEXED\"},\"schema\":{\"primary_key\":[\"a\"],"
        "\"columns\":[{\"name\":\"a\",\"data_type\":{\"type\":\"CHAR\",\"length\":2}}]}}";
    buffer_put(seed_add(seeds, TABLE), table, strlen(table));

    uint8_t stored[FLUSS_POSITION_SIZE];
    fluss_position_encode(&(struct fluss_position){.offset = 7}, stored);
    buffer_put(seed_add(seeds, POSITION), stored, sizeof stored);
    struct buffer copy = {0};
    copy_position_encode(&(struct copy_position){.cluster_id = bytes_of_text("cluster")}, &copy);
    buffer_put(seed_add(seeds, POSITION), copy.data, copy.size);
    buffer_free(&copy);
}
