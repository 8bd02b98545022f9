#include "rig/check.h"

#include "base/output.h"

struct counted {
    struct source source;
    unsigned releases;
};

static void release(struct source *source)
{
    CONTAINER_OF(source, struct counted, source)->releases++;
}

static const struct source_ops counting = {.release = release};

static void extents_keep_their_place_among_the_bytes(void **state)
{
    (void)state;
    struct counted file = {.source = {&counting}};
    struct output out = {0};
    for (size_t i = 0; i < 100; i++) {
        buffer_put_u16(&out.bytes, 0);
        output_put_extent(&out, &file.source, 1000 * i, 10);
    }
    assert_int_equal(output_size(&out), 1200);
    assert_int_equal(out.extent_count, 100);
    for (size_t i = 0; i < out.extent_count; i++) {
        assert_int_equal(out.extents[i].before, 2 * (i + 1));
        assert_int_equal(out.extents[i].position, 1000 * i);
    }
    assert_int_equal(file.releases, 0);
    output_free(&out);
    assert_int_equal(file.releases, 100);
    assert_int_equal(output_size(&out), 0);
}

static void a_rewind_releases_once_and_forgets_a_failure(void **state)
{
    (void)state;
    struct counted file = {.source = {&counting}};
    struct output out = {0};
    buffer_put(&out.bytes, "headbody", 8);
    output_put_extent(&out, &file.source, 0, 10);
    out.bytes.failed = true;
    output_rewind(&out, 4);
    assert_false(out.bytes.failed);
    assert_int_equal(output_size(&out), 4);
    assert_memory_equal(out.bytes.data, "head", 4);
    output_free(&out);
    assert_int_equal(file.releases, 1);
}

static void a_rewind_cannot_keep_what_was_never_written(void **state)
{
    (void)state;
    struct output out = {0};
    output_rewind(&out, 4);
    assert_true(out.bytes.failed);
    output_free(&out);
}

static void an_append_copies_few_bytes_and_takes_over_many(void **state)
{
    (void)state;
    enum { MANY = 1 << 20 };
    struct output out = {0};
    struct output from = {0};
    buffer_put(&from.bytes, "few", 3);
    output_append(&out, &from);
    buffer_put_zeros(&from.bytes, MANY - 4);
    buffer_put(&from.bytes, "many", 4);
    output_append(&out, &from);

    assert_int_equal(output_size(&from), 0);
    assert_int_equal(output_size(&out), 3 + MANY);
    assert_int_equal(out.bytes.size, 3);
    assert_int_equal(out.extents[0].before, 3);
    struct source *source = out.extents[0].source;
    char end[4];
    assert_int_equal(source->ops->read(source, end, MANY - 4, 4), 4);
    assert_memory_equal(end, "many", 4);

    buffer_put_zeros(&from.bytes, MANY);
    from.bytes.failed = true;
    output_append(&out, &from);
    assert_true(out.bytes.failed);
    output_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(extents_keep_their_place_among_the_bytes),
        cmocka_unit_test(a_rewind_releases_once_and_forgets_a_failure),
        cmocka_unit_test(a_rewind_cannot_keep_what_was_never_written),
        cmocka_unit_test(an_append_copies_few_bytes_and_takes_over_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
