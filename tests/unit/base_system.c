#include "rig/check.h"

#include <time.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/random.h"

static void the_wall_clock_counts_microseconds_since_the_epoch(void **state)
{
    (void)state;
    uint64_t before = (uint64_t)time(NULL);
    uint64_t seconds = clock_wall_us() / SECOND_US;
    assert_in_range(seconds, before, (uint64_t)time(NULL) + 1);
}

static void a_wait_ends_at_its_steady_deadline(void **state)
{
    (void)state;
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    uint64_t deadline_us = clock_steady_us() + 2 * MILLISECOND_US;
    unsigned waits = 0;
    pthread_mutex_lock(&mutex);
    for (; clock_steady_us() < deadline_us; waits++)
        clock_wait_until(&cond, &mutex, deadline_us);
    pthread_mutex_unlock(&mutex);
    assert_in_range(waits, 0, 10); /* a wake-up may be spurious, but this is no busy loop */
}

static void random_bytes_fill_exactly_their_range(void **state)
{
    (void)state;
    uint8_t first[1024] = {0};
    uint8_t second[1024] = {0};
    random_fill(first, 1008);
    random_fill(second, 1008);
    for (size_t at = 0; at < 1008; at += 16)
        assert_memory_not_equal(first + at, second + at, 16);
    assert_true(bytes_are_zero(first + 1008, 16));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wall_clock_counts_microseconds_since_the_epoch),
        cmocka_unit_test(a_wait_ends_at_its_steady_deadline),
        cmocka_unit_test(random_bytes_fill_exactly_their_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
