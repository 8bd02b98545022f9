#include "rig/check.h"

#include "base/checksum.h"

enum { INPUT_BYTES = 5000 };

static void fill(uint8_t *out)
{
    for (size_t i = 0; i < INPUT_BYTES; i++)
        out[i] = (uint8_t)(i % 251);
}

/* These are stored on disk and sent on the wire. The values come from Python's xxhash. */
static void checksums_match_another_build_at_any_alignment(void **state)
{
    (void)state;
    assert_int_equal(checksum(NULL, 0), 0x2d06800538d394c2);
    uint8_t room[INPUT_BYTES + 64];
    for (uint8_t *input = room; input < room + 64; input++) {
        fill(input);
        assert_int_equal(checksum(input, 100), 0x4e4f921a64bd1c);
        assert_int_equal(checksum(input, INPUT_BYTES), 0xb418500fc42320ee);
        assert_int_equal(checksum_seeded(input, INPUT_BYTES, 7), 0x6f336db174546637);
    }
}

static void keys_hash_with_xxh32(void **state)
{
    (void)state;
    assert_int_equal(checksum_of_key("abc", 3), 0x32d153ff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksums_match_another_build_at_any_alignment),
        cmocka_unit_test(keys_hash_with_xxh32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
