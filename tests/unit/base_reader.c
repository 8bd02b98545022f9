#include "rig/check.h"

#include "base/reader.h"

static const uint8_t counting[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                                   17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

static void numbers_are_little_endian_at_any_alignment(void **state)
{
    (void)state;
    struct reader r = reader_of((struct bytes){counting, sizeof counting});
    assert_int_equal(reader_u8(&r), 1);
    assert_int_equal(reader_u16(&r), 0x0302);
    assert_int_equal(reader_u32(&r), 0x07060504);
    assert_int_equal(reader_u64(&r), 0x0f0e0d0c0b0a0908);
    assert_false(reader_finish(&r));
    assert_true(reader_has_more(&r));
    struct u128 wide = reader_u128(&r);
    assert_int_equal(wide.low, 0x1716151413121110);
    assert_int_equal(wide.high, 0x1f1e1d1c1b1a1918);
    assert_true(reader_finish(&r));
    assert_false(reader_has_more(&r));
}

static void stores_mirror_loads(void **state)
{
    (void)state;
    uint8_t out[sizeof counting] = {1};
    store_u16(out + 1, load_u16(counting + 1));
    store_u32(out + 3, load_u32(counting + 3));
    store_u64(out + 7, load_u64(counting + 7));
    store_u128(out + 15, load_u128(counting + 15));
    assert_memory_equal(out, counting, sizeof counting);
}

static void every_short_input_fails(void **state)
{
    (void)state;
    for (size_t size = 0; size < sizeof counting; size++) {
        struct reader r = reader_of((struct bytes){counting, size});
        reader_u8(&r);
        reader_u16(&r);
        reader_u32(&r);
        reader_u64(&r);
        assert_int_equal(reader_u128(&r).low, 0);
        assert_false(reader_finish(&r));
    }
}

static void a_failed_reader_gives_nothing_more(void **state)
{
    (void)state;
    struct reader r = reader_of((struct bytes){counting, 3});
    assert_int_equal(reader_u32(&r), 0);
    reader_require(&r, true);
    assert_int_equal(reader_u8(&r), 0);
    assert_int_equal(reader_rest(&r).size, 0);
    assert_false(reader_has_more(&r));
}

static void ranges_point_into_the_input(void **state)
{
    (void)state;
    static const uint8_t input[] = {1, 'a', 2, 0, 0, 0, 'b', 'c', 0, 'd'};
    struct reader r = reader_of((struct bytes){input, sizeof input});
    assert_ptr_equal(reader_sized8(&r).data, input + 1);
    assert_true(bytes_equal(reader_sized32(&r), bytes_of_text("bc")));
    assert_true(bytes_equal(reader_sized8(&r), (struct bytes){0}));
    assert_true(bytes_equal(reader_rest(&r), bytes_of_text("d")));
    assert_true(reader_finish(&r));
}

static void a_length_beyond_the_input_fails(void **state)
{
    (void)state;
    struct reader r = reader_of(bytes_of_text("\xff\xff\xff\xff."));
    assert_int_equal(reader_sized32(&r).size, 0);
    assert_true(r.failed);
}

static void a_flag_is_zero_or_one(void **state)
{
    (void)state;
    struct reader r = reader_of((struct bytes){(const uint8_t[]){0, 1, 2}, 3});
    assert_false(reader_flag(&r));
    assert_true(reader_flag(&r));
    assert_false(r.failed);
    assert_false(reader_flag(&r));
    assert_true(r.failed);
}

static void ranges_compare_by_content(void **state)
{
    (void)state;
    assert_false(bytes_equal(bytes_of_text("ab"), bytes_of_text("ac")));
    assert_false(bytes_equal(bytes_of_text("ab"), bytes_of_text("a")));
    assert_true(bytes_are_zero(NULL, 0));
    assert_false(bytes_are_zero((const uint8_t[]){0, 0, 1}, 3));
    assert_false(bytes_are_zero((const uint8_t[]){1, 1, 1}, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_little_endian_at_any_alignment),
        cmocka_unit_test(stores_mirror_loads),
        cmocka_unit_test(every_short_input_fails),
        cmocka_unit_test(a_failed_reader_gives_nothing_more),
        cmocka_unit_test(ranges_point_into_the_input),
        cmocka_unit_test(a_length_beyond_the_input_fails),
        cmocka_unit_test(a_flag_is_zero_or_one),
        cmocka_unit_test(ranges_compare_by_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
