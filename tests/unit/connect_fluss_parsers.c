/* Each sample batch is the first of the log that Fluss 0.9.1 wrote for the test of every type in
 * tests/interop/fluss, and rows.jsonl is what that test expects of it. */
#include "rig/check.h"

#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "connect/sources/fluss/decoder.h"
#include "connect/sources/fluss/frame.h"
#include "connect/sources/fluss/position.h"
#include "rig/dice.h"
#include "json/scan.h"

enum { MUTATIONS = 4000, SIZE_LIMIT = 64 * KIB, CRC_AT = 21, CHECKED_AT = 25 };

static const struct sample {
    const char *file;
    enum fluss_format format;
} samples[] = {
    {"zstd.batch", FLUSS_ARROW},          {"lz4.batch", FLUSS_ARROW},
    {"none.batch", FLUSS_ARROW},          {"indexed.batch", FLUSS_INDEXED},
    {"compacted.batch", FLUSS_COMPACTED},
};

static struct buffer read_sample(const char *name)
{
    char path[4096];
    (void)snprintf(path, sizeof path, HEADRACE_CHECKOUT "/tests/unit/connect_fluss_samples/%s",
                   name);
    struct buffer content = {0};
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_true(buffer_reserve(&content, SIZE_LIMIT));
    content.size = fread(content.data, 1, SIZE_LIMIT, file);
    assert_int_equal(fclose(file), 0);
    return content;
}

struct rig {
    struct fluss_field *schema;
    struct fluss_selection *selection;
    struct fluss_layout *layout;
    struct fluss_decoder decoder;
    struct buffer lines;
};

static struct rig rig_open(enum fluss_format format, char *const *columns, size_t count)
{
    struct rig rig = {.decoder = {.format = format, .size_max = SIZE_LIMIT}};
    struct hr_error err;
    struct buffer json = read_sample("schema.json");
    assert_ok(fluss_schema_parse(buffer_bytes(&json), &rig.schema, &err));
    buffer_free(&json);
    assert_ok(fluss_selection_create(columns, count, rig.schema, &rig.selection, &err));
    rig.layout = fluss_layout_create(rig.schema, rig.selection);
    assert_non_null(rig.layout);
    return rig;
}

static void rig_close(struct rig *rig)
{
    fluss_decoder_free(&rig->decoder);
    buffer_free(&rig->lines);
    arena_free(rig->layout);
    arena_free(rig->selection);
    arena_free(rig->schema);
}

/* Leaves a line for each row, and requires each to be JSON. */
static enum hr_status decode(struct rig *rig, struct bytes bytes, struct hr_error *err)
{
    rig->lines.size = 0;
    struct fluss_batch batch;
    enum hr_status status = fluss_batch_parse(bytes, false, &batch, err);
    if (status != HR_OK || batch.row_count == 0)
        return status;
    status = fluss_decoder_begin(&rig->decoder, rig->layout, &batch, false, err);
    for (uint32_t row = 0; status == HR_OK && row < batch.row_count; row++) {
        enum fluss_change change;
        struct bytes json = {0};
        status = fluss_decoder_next(&rig->decoder, &change, err);
        if (status == HR_OK)
            status = fluss_decoder_finish(&rig->decoder, &json, err);
        if (status == HR_OK && json_scan_value(json, err) != HR_OK)
            fail_msg("%s: %.*s", err->message, BYTES_TEXT(json));
        buffer_put(&rig->lines, json.data, json.size);
        buffer_put_u8(&rig->lines, '\n');
    }
    return status;
}

/* A copy of the exact size, so that a sanitizer sees a read past its end. */
static struct buffer mutate(struct dice *dice, struct bytes original)
{
    static const uint32_t extremes[] = {0, 1, 0x7f, 0x80, 0xffff, INT32_MAX, 1U << 31, UINT32_MAX};
    size_t size = dice_one_in(dice, 10) ? 4 + dice_below(dice, original.size - 4) : original.size;
    uint8_t *data = malloc(size);
    assert_non_null(data);
    memcpy(data, original.data, size);
    for (uint32_t left = 1 + dice_below(dice, 3); left > 0; left--) {
        if (dice_one_in(dice, 2))
            data[dice_below(dice, size)] ^= (uint8_t)(1 << dice_below(dice, 8));
        else
            store_u32(data + dice_below(dice, size - 3),
                      extremes[dice_below(dice, ARRAY_LENGTH(extremes))]);
    }
    return (struct buffer){.data = data, .size = size, .capacity = size};
}

static void every_format_gives_the_same_json(void **state)
{
    (void)state;
    struct hr_error err;
    struct buffer expected = read_sample("rows.jsonl");
    buffer_put_u8(&expected, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++) {
        struct buffer batch = read_sample(samples[i].file);
        assert_int_equal(fluss_batch_size(buffer_bytes(&batch)), batch.size);
        struct rig rig = rig_open(samples[i].format, NULL, 0);
        assert_ok(decode(&rig, buffer_bytes(&batch), &err));
        buffer_put_u8(&rig.lines, 0);
        assert_string_equal((char *)rig.lines.data, (char *)expected.data);
        rig.decoder.size_max = 500;
        assert_status(decode(&rig, buffer_bytes(&batch), &err), HR_TOO_LARGE);
        rig_close(&rig);

        rig = rig_open(samples[i].format, (char *[]){"c38", "c1"}, 2);
        assert_ok(decode(&rig, buffer_bytes(&batch), &err));
        assert_string_prefix((char *)rig.lines.data,
                             "{\"c38\":{\"a\":1,\"b\":\"x\"},\"c1\":-128}\n");
        rig_close(&rig);
        buffer_free(&batch);
    }
    buffer_free(&expected);
}

static void damage_behind_a_right_checksum_gives_json_or_an_error(void **state)
{
    (void)state;
    struct hr_error err;
    for (size_t i = 0; i < ARRAY_LENGTH(samples); i++) {
        struct buffer original = read_sample(samples[i].file);
        struct rig rig = rig_open(samples[i].format, NULL, 0);
        struct dice dice = {i + 1};
        unsigned refused = 0;
        for (unsigned round = 0; round < MUTATIONS; round++) {
            struct buffer batch = mutate(&dice, buffer_bytes(&original));
            if (batch.size > CHECKED_AT)
                store_u32(batch.data + CRC_AT,
                          ~crc32_iscsi(batch.data + CHECKED_AT, (int)batch.size - CHECKED_AT, ~0U));
            enum hr_status status = decode(&rig, buffer_bytes(&batch), &err);
            assert_true(status == HR_OK || status == HR_DAMAGED || status == HR_TOO_LARGE);
            refused += status != HR_OK;
            buffer_free(&batch);
        }
        assert_in_range(refused, MUTATIONS / 10, MUTATIONS - MUTATIONS / 50);
        assert_true(rig.decoder.arrow.inflated.capacity <= 4 * (size_t)SIZE_LIMIT);
        assert_true(rig.decoder.json.text.capacity <= 4 * (size_t)SIZE_LIMIT);
        assert_ok(decode(&rig, buffer_bytes(&original), &err));
        rig_close(&rig);
        buffer_free(&original);
    }
}

static void a_value_is_written_only_if_it_fits(void **state)
{
    (void)state;
    static const struct {
        const char *unit;
        size_t json_size;
    } texts[] = {{"x", 1},    {"\"", 2},       {"\x01", 6},    {"\x7f", 6},
                 {"\xff", 3}, {"\xc2\x85", 6}, {"\xc3\xa9", 2}};
    enum { UNITS = 1000 };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        struct buffer text = {0};
        for (size_t n = 0; n < UNITS; n++)
            buffer_put(&text, texts[i].unit, strlen(texts[i].unit));
        size_t size = UNITS * texts[i].json_size + 2;
        struct row_json roomy = {.size_max = size}, tight = {.size_max = size - 3};
        row_json_text(&roomy, buffer_bytes(&text));
        assert_int_equal(roomy.text.size, size);
        assert_false(row_json_is_full(&roomy));
        row_json_text(&tight, buffer_bytes(&text));
        assert_true(row_json_is_full(&tight));
        assert_int_equal(tight.text.size, 0);

        tight = (struct row_json){.size_max = text.size};
        row_json_base64(&tight, buffer_bytes(&text));
        assert_true(row_json_is_full(&tight));
        assert_int_equal(tight.text.size, 0);
        buffer_free(&roomy.text);
        buffer_free(&text);
    }
}

static void a_damaged_schema_is_refused_or_safe_to_use(void **state)
{
    (void)state;
    struct buffer original = read_sample("schema.json");
    struct dice dice = {1};
    unsigned accepted = 0;
    for (unsigned round = 0; round < MUTATIONS; round++) {
        const struct sample *sample = &samples[round % ARRAY_LENGTH(samples)];
        struct buffer json = mutate(&dice, buffer_bytes(&original));
        struct fluss_selection all = {0};
        struct rig rig = {.decoder = {.format = sample->format, .size_max = SIZE_LIMIT}};
        struct hr_error err;
        if (fluss_schema_parse(buffer_bytes(&json), &rig.schema, &err) == HR_OK) {
            struct buffer batch = read_sample(sample->file);
            rig.layout = fluss_layout_create(rig.schema, &all);
            accepted += decode(&rig, buffer_bytes(&batch), &err) == HR_OK;
            buffer_free(&batch);
        }
        rig_close(&rig);
        buffer_free(&json);
    }
    assert_in_range(accepted, 1, MUTATIONS / 2);
    buffer_free(&original);
}

static void a_damaged_reply_is_refused_or_whole(void **state)
{
    (void)state;
    static const uint8_t frame[] = {
        0,    0,  0,    0, 9, /* a success, for request 9 */
        0x0a, 15, 0x08, 7, 0x12, 11, 0x10, 3, 0x28, 42, 0x42, 5, 'b', 'a', 't', 'c', 'h',
    };
    struct bytes original = {frame, sizeof frame};
    struct hr_error err;
    void *unpacked;
    assert_status(fluss_reply_parse(original, FLUSS_CALL_FETCH, 8, &unpacked, &err), HR_MALFORMED);
    assert_ok(fluss_reply_parse(original, FLUSS_CALL_FETCH, 9, &unpacked, &err));
    const Pb__BucketRecords *answer = ((Pb__FetchReply *)unpacked)->tables[0]->buckets[0];
    assert_int_equal(answer->high_watermark, 42);
    assert_memory_equal(answer->records.data, "batch", 5);
    arena_free(unpacked);

    struct dice dice = {1};
    for (unsigned round = 0; round < 10 * MUTATIONS; round++) {
        struct buffer reply = mutate(&dice, original);
        if (fluss_reply_parse(buffer_bytes(&reply), FLUSS_CALL_FETCH, 9, &unpacked, &err) ==
            HR_OK) {
            assert_true(protobuf_c_message_check(unpacked));
            arena_free(unpacked);
        }
        buffer_free(&reply);
    }
}

static void a_server_failure_has_no_request_id(void **state)
{
    (void)state;
    static const uint8_t frame[] = {2, 0x08, FLUSS_DENIED, 0x12, 5, 'n', 'o', '\n', 'a', 't'};
    struct hr_error err;
    void *unpacked;
    assert_status(fluss_reply_parse((struct bytes){frame, sizeof frame}, FLUSS_CALL_TABLE, 1,
                                    &unpacked, &err),
                  HR_DENIED);
    assert_string_equal(err.message, "Fluss answers with error 48: no");
}

static void a_stored_position_keeps_its_layout(void **state)
{
    (void)state;
    uint8_t stored[FLUSS_POSITION_SIZE] = {
        1, [1] = 7, [9] = 8, [17] = 9, [25] = 2, [28] = 1, [35] = 5, [43] = 6, [51] = 4};
    struct fluss_position position;
    assert_true(fluss_position_decode((struct bytes){stored, sizeof stored}, &position));
    assert_true(fluss_identity_equal(position.table, (struct fluss_identity){7, 8}));
    assert_int_equal(position.partition_id, 9);
    assert_int_equal(position.restarts, 2);
    assert_int_equal(position.offset, 256);
    assert_int_equal(position.last.time_ms, 5);
    assert_int_equal(position.last.end_offset, 6);
    assert_int_equal(position.last.crc, 4);
    uint8_t encoded[FLUSS_POSITION_SIZE];
    assert_memory_equal(fluss_position_encode(&position, encoded).data, stored, sizeof stored);
    assert_false(fluss_position_decode((struct bytes){stored, sizeof stored - 1}, &position));
    stored[0] = 2;
    assert_false(fluss_position_decode((struct bytes){stored, sizeof stored}, &position));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_same_json),
        cmocka_unit_test(damage_behind_a_right_checksum_gives_json_or_an_error),
        cmocka_unit_test(a_value_is_written_only_if_it_fits),
        cmocka_unit_test(a_damaged_schema_is_refused_or_safe_to_use),
        cmocka_unit_test(a_damaged_reply_is_refused_or_whole),
        cmocka_unit_test(a_server_failure_has_no_request_id),
        cmocka_unit_test(a_stored_position_keeps_its_layout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
