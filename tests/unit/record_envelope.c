/* What a release does with envelopes that a later one has written. */
#include "base/checksum.h"
#include "record/envelope.h"
#include "rig/check.h"

enum { LOG_ID = 16 };

static uint8_t encoded[256];

static enum hr_status round_trip(const struct envelope *envelope, struct envelope *out)
{
    envelope_encode(envelope, LOG_ID, encoded);
    return envelope_decode((struct bytes){encoded, envelope_peek_size(encoded)}, LOG_ID, out);
}

static void an_unknown_extension_is_skipped_unless_it_must_be_understood(void **state)
{
    (void)state;
    for (unsigned bit = 0; bit <= EXTENSION_MUST_UNDERSTAND; bit += EXTENSION_MUST_UNDERSTAND) {
        struct buffer extensions = {0};
        envelope_put_extension(&extensions, 77 | bit, bytes_of_text("later"));
        envelope_put_extension(&extensions, EXTENSION_LANDMARKS, bytes_of_text("known"));
        struct envelope found;
        assert_int_equal(round_trip(&(struct envelope){.offset_span = 1,
                                                       .extensions = buffer_bytes(&extensions)},
                                    &found),
                         HR_OK);
        assert_int_equal(envelope_is_understood(&found), bit == 0);
        assert_true(bytes_equal(envelope_find_extension(&found, EXTENSION_LANDMARKS),
                                bytes_of_text("known")));
        buffer_free(&extensions);
    }
}

static void an_unknown_flag_is_sound_but_not_understood(void **state)
{
    (void)state;
    struct envelope found;
    assert_int_equal(
        round_trip(&(struct envelope){.offset_span = 1, .flags = ENVELOPE_CONTROL}, &found), HR_OK);
    assert_false(envelope_is_understood(&found));
}

static void a_later_version_is_not_taken_for_damage(void **state)
{
    (void)state;
    struct envelope found;
    struct bytes fixed = {encoded, ENVELOPE_FIXED_BYTES};
    assert_int_equal(round_trip(&(struct envelope){.offset_span = 1}, &found), HR_OK);
    assert_int_equal(envelope_decode(fixed, LOG_ID + 1, &found), HR_DAMAGED);
    encoded[10] = 2;
    assert_int_equal(envelope_decode(fixed, LOG_ID, &found), HR_DAMAGED);
    store_u64(encoded, checksum_seeded(encoded + 8, ENVELOPE_FIXED_BYTES - 8, LOG_ID));
    assert_int_equal(envelope_decode(fixed, LOG_ID, &found), HR_UNSUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_extension_is_skipped_unless_it_must_be_understood),
        cmocka_unit_test(an_unknown_flag_is_sound_but_not_understood),
        cmocka_unit_test(a_later_version_is_not_taken_for_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
