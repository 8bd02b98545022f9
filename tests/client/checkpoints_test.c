/* Claims and appends, without a connector above them. */
#include "client/scene.h"

static void an_append_stores_its_batch_and_its_position(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    const struct hr_checkpoint_info *checkpoint = NULL;
    struct hr_claim_options claim = {.struct_size = sizeof claim, .source = "till"};
    assert_ok(hr_checkpoint_claim(scene->client, ORDERS, &claim, &checkpoint, &err));
    assert_null(checkpoint->position);

    uint64_t number = 7;
    struct hr_message message = {
        .struct_size = sizeof message, .payload = &number, .payload_size = sizeof number};
    struct hr_batch *batch = NULL;
    assert_ok(hr_batch_create(&batch, &err));
    assert_ok(hr_batch_add(batch, &message, &err));
    const struct hr_append_options *append =
        OPTIONS(append, .source = "till", .ticket = checkpoint->ticket, .position = "8",
                .position_size = 1, .batch = batch);
    assert_ok(hr_append(scene->client, ORDERS, append, &err));
    assert_status(hr_append(scene->client, ORDERS, append, &err), HR_OUT_OF_SEQUENCE);
    hr_batch_free(batch);
    hr_info_free(checkpoint);

    assert_stored(scene, ORDERS, 0, number, 1);
    assert_ok(hr_checkpoint_get(scene->client, ORDERS, 0, "till", &checkpoint, &err));
    assert_int_equal(checkpoint->position_size, 1);
    assert_memory_equal(checkpoint->position, "8", 1);
    hr_info_free(checkpoint);
}

static void iggys_own_server_stores_no_checkpoints(void **state)
{
    struct scene *scene = *state;
    struct hr_error err;
    const struct hr_checkpoint_info *checkpoint = NULL;
    assert_status(hr_checkpoint_get(scene->client, ORDERS, 0, "till", &checkpoint, &err),
                  HR_UNSUPPORTED);
    assert_status(hr_append(scene->client, ORDERS, OPTIONS(append, .source = "till"), &err),
                  HR_UNSUPPORTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(an_append_stores_its_batch_and_its_position),
        IGGY_TEST(iggys_own_server_stores_no_checkpoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
