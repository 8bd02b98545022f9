/* The records of the state topic against fixed bytes. The complete cut is Krabka's own vector,
 * which its readers are tested with; the others follow from its layout. */
#include "rig/check.h"

#include <stdlib.h>

#include "model/cuts.h"

#define TRIGGERED_MS INT64_C(1724500000000)
#define TEXT(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

#define GROUP " 000a 6f72646572732d637574 "
#define ORDERS " 0006 6f7264657273 "
#define PAYMENTS " 0008 7061796d656e7473 "
#define TIMES " 000001918435bd00 000001918435bd2a "
#define ORDERS_OFFSETS ORDERS "00000002 00000000 0000000000000400 00000001 0000000000000800"

#define GROUP_KEY "0000 0000" GROUP "ffffffffffffffff"
#define START_KEY "0000 0001" GROUP "0000000000000007"
#define CUT_KEY "0000 0002" GROUP "0000000000000007"
#define GROUP_VALUE "0000 00000002" ORDERS PAYMENTS "000000000000ea60 00000020 0000000000000007"
#define START_VALUE "0000 00000004 000001918435bd00 00000002" ORDERS "00000003" PAYMENTS "00000001"
#define COMPLETE_CUT "0000" TIMES "00 00000001" ORDERS_OFFSETS "00000000"
#define PARTIAL_CUT                                    \
    "0000" TIMES "01 00000002" ORDERS_OFFSETS PAYMENTS \
    "00000001 00000000 0000000000000009 00000001" ORDERS "00000002"

static struct buffer from_hex(const char *hex)
{
    struct buffer out = {0};
    for (; *hex != '\0'; hex += *hex == ' ' ? 1 : 2)
        if (*hex != ' ')
            buffer_put_u8(&out, (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    return out;
}

/* Frees `encoded`. */
static void assert_encoded(struct buffer *encoded, size_t size, const char *hex)
{
    struct buffer expected = from_hex(hex);
    assert_int_equal(expected.size, size);
    assert_int_equal(encoded->size, size);
    assert_memory_equal(encoded->data, expected.data, size);
    buffer_free(&expected);
    buffer_free(encoded);
}

static void keys_match_and_decode(void **state)
{
    (void)state;
    struct hr_error err;
    const char *const vectors[] = {GROUP_KEY, START_KEY, CUT_KEY};
    for (int kind = BARRIER_GROUP; kind <= BARRIER_CUT; kind++) {
        struct barrier_key key = {(int16_t)kind, TEXT("orders-cut"),
                                  kind == BARRIER_GROUP ? BARRIER_NO_EPOCH : 7};
        struct buffer encoded = {0};
        barrier_key_encode(&key, &encoded);
        struct barrier_key decoded;
        assert_ok(barrier_key_decode(buffer_bytes(&encoded), &decoded, &err));
        assert_int_equal(decoded.kind, kind);
        assert_true(bytes_equal(decoded.group, key.group));
        assert_int_equal(decoded.epoch, key.epoch);
        assert_encoded(&encoded, 24, vectors[kind]);
    }
}

static void a_group_matches(void **state)
{
    (void)state;
    const struct bytes topics[] = {TEXT("orders"), TEXT("payments")};
    struct buffer encoded = {0};
    barrier_group_encode(&(struct barrier_group_record){topics, 2, 60000, 32, 7}, &encoded);
    assert_int_equal(barrier_group_last_epoch(buffer_bytes(&encoded)), 7);
    assert_encoded(&encoded, 44, GROUP_VALUE);
}

static void a_start_matches_and_decodes_as_a_cut_that_lacks_everything(void **state)
{
    (void)state;
    struct hr_error err;
    struct cut_topic topics[] = {{.name = TEXT("orders"), .partition_count = 3},
                                 {.name = TEXT("payments"), .partition_count = 1}};
    struct buffer encoded = {0};
    cut_encode_start(
        &(struct cut){.triggered_ms = TRIGGERED_MS, .topics = topics, .topic_count = 2}, 4,
        &encoded);
    struct arena arena = {0};
    struct cut cut;
    assert_ok(cut_decode_start(buffer_bytes(&encoded), &arena, &cut, &err));
    assert_false(cut.is_complete);
    assert_int_equal(cut.triggered_ms, TRIGGERED_MS);
    assert_int_equal(cut.topic_count, 2);
    assert_int_equal(cut.topics[0].partition_count + cut.topics[1].partition_count, 0);
    assert_int_equal(cut.missing_count, 4);
    for (int32_t i = 0; i < 4; i++) {
        assert_true(bytes_equal(cut.missing[i].topic, topics[i / 3].name));
        assert_int_equal(cut.missing[i].partition, i % 3);
    }
    arena_free(arena.any);
    assert_encoded(&encoded, 44, START_VALUE);
}

/* The encoder is pinned to the bytes, so a decoded cut that encodes to them again is the same. */
static void assert_cut(const struct cut *cut, size_t size, const char *hex)
{
    struct hr_error err;
    struct buffer encoded = {0};
    cut_encode(cut, &encoded);
    assert_int_equal(cut_value_is_complete(buffer_bytes(&encoded)), cut->is_complete);
    struct arena arena = {0};
    struct cut decoded;
    assert_ok(cut_decode(buffer_bytes(&encoded), &arena, &decoded, &err));
    struct buffer again = {0};
    cut_encode(&decoded, &again);
    arena_free(arena.any);
    assert_encoded(&encoded, size, hex);
    assert_encoded(&again, size, hex);
}

static void cuts_match_and_decode(void **state)
{
    (void)state;
    struct cut_partition orders[] = {{.id = 0, .offset = 1024}, {.id = 1, .offset = 2048}};
    struct cut_partition payments[] = {{.id = 0, .offset = 9}};
    struct cut_topic topics[] = {
        {.name = TEXT("orders"), .partitions = orders, .partition_count = 2},
        {.name = TEXT("payments"), .partitions = payments, .partition_count = 1}};
    struct cut cut = {.triggered_ms = TRIGGERED_MS,
                      .completed_ms = TRIGGERED_MS + 42,
                      .is_complete = true,
                      .topics = topics,
                      .topic_count = 1};
    assert_cut(&cut, 63, COMPLETE_CUT);

    cut.is_complete = false;
    cut.topic_count = 2;
    cut.missing = &(struct cut_missing){TEXT("orders"), 2};
    cut.missing_count = 1;
    assert_cut(&cut, 101, PARTIAL_CUT);
}

typedef enum hr_status decoder(struct bytes value, struct arena *arena, struct cut *out,
                               struct hr_error *err);

static enum hr_status decode_key(struct bytes value, struct arena *arena, struct cut *out,
                                 struct hr_error *err)
{
    (void)arena;
    (void)out;
    return barrier_key_decode(value, &(struct barrier_key){0}, err);
}

/* From a copy of just that size, so that a sanitizer sees a read past it. */
static void assert_refused(decoder *decode, const uint8_t *data, size_t size, const char *cause)
{
    struct hr_error err;
    uint8_t *copy = malloc(MAX(size, (size_t)1));
    assert_non_null(copy);
    memcpy(copy, data, size);
    struct arena arena = {0};
    assert_status(decode((struct bytes){copy, size}, &arena, &(struct cut){0}, &err),
                  HR_BARRIER_FORMAT);
    assert_non_null(strstr(err.message, cause));
    arena_free(arena.any);
    free(copy);
}

struct vector {
    decoder *decode;
    const char *hex;
};

static void every_truncation_a_further_byte_and_another_version_are_refused(void **state)
{
    (void)state;
    const struct vector vectors[] = {{decode_key, GROUP_KEY},    {decode_key, START_KEY},
                                     {decode_key, CUT_KEY},      {cut_decode_start, START_VALUE},
                                     {cut_decode, COMPLETE_CUT}, {cut_decode, PARTIAL_CUT}};
    for (size_t i = 0; i < ARRAY_LENGTH(vectors); i++) {
        struct buffer whole = from_hex(vectors[i].hex);
        for (size_t size = 0; size < whole.size; size++)
            assert_refused(vectors[i].decode, whole.data, size, "cut short");
        buffer_put_u8(&whole, 0);
        assert_refused(vectors[i].decode, whole.data, whole.size, "after its end");
        whole.data[1] = 1;
        assert_refused(vectors[i].decode, whole.data, whole.size - 1, "version 1");
        buffer_free(&whole);
    }
}

static void impossible_fields_are_refused(void **state)
{
    (void)state;
    const struct vector vectors[] = {
        {decode_key, "0000 0002 ffff 0000000000000007"},
        {decode_key, "0000 0002 0001 ff 0000000000000007"},
        {cut_decode, "0000" TIMES "02 00000000 00000000"},
        {cut_decode, "0000" TIMES "00 ffffffff 00000000"},
        {cut_decode, "0000" TIMES "00 7fffffff 00000000"},
        {cut_decode, "0000" TIMES "00 00000001" ORDERS "ffffffff 00000000"},
        {cut_decode, "0000" TIMES "01 00000000 80000000"},
        {cut_decode_start, "0000 00000004 000001918435bd00 00000001" ORDERS "ffffffff"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(vectors); i++) {
        struct buffer bad = from_hex(vectors[i].hex);
        assert_refused(vectors[i].decode, bad.data, bad.size, "impossible");
        buffer_free(&bad);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_match_and_decode),
        cmocka_unit_test(a_group_matches),
        cmocka_unit_test(a_start_matches_and_decodes_as_a_cut_that_lacks_everything),
        cmocka_unit_test(cuts_match_and_decode),
        cmocka_unit_test(every_truncation_a_further_byte_and_another_version_are_refused),
        cmocka_unit_test(impossible_fields_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
