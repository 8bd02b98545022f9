#include "rig/check.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/buffer.h"

static void numbers_are_little_endian(void **state)
{
    (void)state;
    struct buffer b = {0};
    buffer_put_u8(&b, 1);
    buffer_put_u16(&b, 0x0302);
    buffer_put_u32(&b, 0x07060504);
    buffer_put_u64(&b, 0x0f0e0d0c0b0a0908);
    buffer_put_u128(&b, (struct u128){0x1716151413121110, 0x1f1e1d1c1b1a1918});
    assert_int_equal(b.size, 31);
    for (size_t i = 0; i < b.size; i++)
        assert_int_equal(b.data[i], i + 1);
    buffer_free(&b);
}

static void lengths_come_before_their_content(void **state)
{
    (void)state;
    struct buffer b = {0};
    size_t begun = buffer_begin_sized32(&b);
    buffer_put_sized8(&b, bytes_of_text("xy"));
    buffer_put_sized32(&b, (struct bytes){0});
    buffer_put_zeros(&b, 2000); /* moves the data */
    buffer_end_sized32(&b, begun);
    assert_false(b.failed);
    assert_int_equal(load_u32(b.data), 2007);
    assert_memory_equal(b.data + 4, "\2xy", 3);
    assert_true(bytes_are_zero(b.data + 7, 2004));
    buffer_free(&b);
}

static void a_value_too_long_for_its_length_fails(void **state)
{
    (void)state;
    static const uint8_t value[256];
    struct buffer b = {0};
    buffer_put_sized8(&b, (struct bytes){value, 255});
    assert_false(b.failed);
    buffer_put_sized8(&b, (struct bytes){value, 256});
    assert_true(b.failed);
    assert_int_equal(b.size, 256);
    buffer_free(&b);
}

static void a_failure_lasts_until_the_buffer_is_freed(void **state)
{
    (void)state;
    struct buffer b = {0};
    buffer_put_u8(&b, 7);
    assert_null(buffer_extend(&b, SIZE_MAX));
    buffer_end_sized32(&b, buffer_begin_sized32(&b));
    assert_false(buffer_reserve(&b, 1));
    assert_true(bytes_equal(buffer_bytes(&b), bytes_of_text("\7")));
    buffer_free(&b);
    assert_non_null(buffer_extend(&b, 0));
    assert_false(b.failed);
    buffer_free(&b);
}

static void reserved_room_does_not_move(void **state)
{
    (void)state;
    struct buffer b = {0};
    assert_true(buffer_reserve(&b, 10000));
    assert_int_equal(b.size, 0);
    const uint8_t *data = b.data;
    buffer_put_zeros(&b, 10000);
    assert_ptr_equal(b.data, data);
    buffer_free(&b);
}

static void an_array_keeps_its_items_and_zeroes_new_room(void **state)
{
    (void)state;
    uint32_t *items = NULL;
    size_t capacity = 0;
    for (uint32_t i = 0; i < 1000; i++) {
        assert_true(array_reserve(&items, &capacity, i + 1, sizeof *items));
        assert_int_equal(items[i], 0);
        items[i] = ~i;
    }
    assert_in_range(capacity, 1000, 2000);
    for (uint32_t i = 0; i < 1000; i++)
        assert_int_equal(items[i], ~i);
    free(items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_little_endian),
        cmocka_unit_test(lengths_come_before_their_content),
        cmocka_unit_test(a_value_too_long_for_its_length_fails),
        cmocka_unit_test(a_failure_lasts_until_the_buffer_is_freed),
        cmocka_unit_test(reserved_room_does_not_move),
        cmocka_unit_test(an_array_keeps_its_items_and_zeroes_new_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
