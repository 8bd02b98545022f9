/* Replies with all that Iggy's own server may put in them, and the same cut short and garbled. */
#include <headrace/headrace.h>
#include <inttypes.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/text.h"
#include "model/pairs.h"
#include "rig/check.h"
#include "rig/dice.h"
#include "rig/seeds.h"
#include "wire/iggy/info.h"

/* A sample is spelled a letter a field:
 *
 *   b, i, l, f  a u8, u32, u64 or float that holds its own place in the sample, from 1
 *   0 to 3      a u32 of that value, for counts
 *   -, +        a byte of 0 or 1
 *   n, t        a name and a text
 *   o           options, among them one that is unknown here
 *   p           permissions, with a grant on a stream and one on its topic */
#define STREAM(topics) "il" topics "llno"
#define TOPIC(partitions) "il" partitions "l+lllnoo"
#define PARTITION "ililll"
#define USER "il+no"
#define CONNECTION(groups) "ii+t" groups
#define CACHE "iiillf"
#define STATS "ifflllllllliiiiliittttti2" CACHE CACHE "ill"

static const struct {
    const char *item;   /* or all of a reply that is not a bare list */
    bool is_repeatable; /* so that the reply has no end of its own */
} samples[IGGY_INFO_KINDS] = {
    [IGGY_INFO_STREAM] = {STREAM("2") TOPIC("i") TOPIC("i"), false},
    [IGGY_INFO_STREAMS] = {STREAM("i"), true},
    [IGGY_INFO_TOPIC] = {TOPIC("2") PARTITION PARTITION, false},
    [IGGY_INFO_TOPICS] = {"2" TOPIC("i") TOPIC("i"), false},
    [IGGY_INFO_GROUP] = {"ii2ni0i3iii", false},
    [IGGY_INFO_GROUPS] = {"iiin", true},
    [IGGY_INFO_KAFKA_GROUP] = {"n+tt2lltttttttt1nnt2illlliilllli", false},
    [IGGY_INFO_KAFKA_GROUPS] = {"n+ttill", true},
    [IGGY_INFO_USER] = {USER "+p", false},
    [IGGY_INFO_USERS] = {USER, true},
    [IGGY_INFO_TOKENS] = {"nl", true},
    [IGGY_INFO_STATS] = {STATS, false},
    [IGGY_INFO_CONNECTION] = {CONNECTION("2") "iiiiii", false},
    [IGGY_INFO_CONNECTIONS] = {CONNECTION("i"), true},
    [IGGY_INFO_OPTIONS] = {"2nbttnb0t", false},
    [IGGY_INFO_REPLY] = {"b", true},
};

static void put_option(struct buffer *out, const char *key, uint8_t kind, const char *value)
{
    pairs_put(out, (struct pair){{VALUE_STRING, bytes_of_text(key)}, {kind, bytes_of_text(value)}});
}

static void put_field(struct buffer *out, char letter, uint8_t place)
{
    static const char permissions[] = "\1\0\0\0\0\0\0\0\0\0"
                                      "\1\7\0\0\0\0\1\0\0\0\0"
                                      "\1\5\0\0\0\0\0\0\1\0\0";
    float number = place;
    if (letter == 'b' || letter == '-' || letter == '+') {
        buffer_put_u8(out, letter == 'b' ? place : letter == '+');
    } else if (letter == 'l') {
        buffer_put_u64(out, place);
    } else if (letter == 'f') {
        buffer_put(out, &number, sizeof number);
    } else if (letter == 'n') {
        buffer_put_sized8(out, bytes_of_text("zwölf"));
    } else if (letter == 't') {
        buffer_put_sized32(out, bytes_of_text("some text"));
    } else if (letter == 'p') {
        buffer_put_sized32(out,
                           (struct bytes){(const uint8_t *)permissions, sizeof permissions - 1});
    } else if (letter == 'o') {
        size_t begun = buffer_begin_sized32(out);
        put_option(out, "a_later_option", 200, "?");
        put_option(out, "durability", VALUE_STRING, "persisted");
        buffer_end_sized32(out, begun);
    } else {
        buffer_put_u32(out, letter == 'i' ? place : (uint32_t)(letter - '0'));
    }
}

static struct buffer spell(const char *letters)
{
    struct buffer out = {0};
    for (uint8_t i = 0; letters[i] != '\0'; i++)
        put_field(&out, letters[i], i + 1);
    return out;
}

/* Decodes a copy of the exact size, which is gone before the result is looked at. */
static enum hr_status hear(enum iggy_info kind, struct bytes reply, const void **out)
{
    uint8_t *copy = reply.size > 0 ? malloc(reply.size) : NULL;
    if (copy != NULL)
        memcpy(copy, reply.data, reply.size);
    struct reader body = reader_of((struct bytes){copy, reply.size});
    *out = NULL;
    enum hr_status status = iggy_hear_info(kind, &body, out, NULL);
    free(copy);
    assert_int_equal(status, reader_finish(&body) ? HR_OK : HR_MALFORMED);
    if (status != HR_OK)
        assert_null(*out);
    return status;
}

static const void *hear_spelled(enum iggy_info kind, const char *letters)
{
    struct buffer reply = spell(letters);
    const void *info = NULL;
    assert_int_equal(hear(kind, buffer_bytes(&reply), &info), HR_OK);
    buffer_free(&reply);
    return info;
}

static void stats_have_caches_and_may_have_later_fields(void **state)
{
    (void)state;
    const struct hr_stats_info *s = hear_spelled(IGGY_INFO_STATS, STATS "ll");
    const uint64_t in_order[] = {s->process_id,
                                 (uint64_t)s->cpu_percent,
                                 (uint64_t)s->machine_cpu_percent,
                                 s->memory,
                                 s->machine_memory,
                                 s->machine_memory_available,
                                 s->run_time_us,
                                 s->started_us,
                                 s->bytes_read,
                                 s->bytes_written,
                                 s->message_bytes,
                                 s->stream_count,
                                 s->topic_count,
                                 s->partition_count,
                                 s->segment_count,
                                 s->message_count,
                                 s->client_count,
                                 s->group_count};
    for (size_t i = 0; i < ARRAY_LENGTH(in_order); i++)
        assert_int_equal(in_order[i], i + 1);
    assert_string_equal(s->server_version, "some text");
    assert_int_equal(s->caches->stream_id, 26);
    assert_int_equal(s->caches->next->partition, 34);
    assert_int_equal(s->caches->next->misses, 36);
    assert_int_equal((int)s->caches->next->hit_ratio, 37);
    assert_null(s->caches->next->next);
    assert_int_equal(s->thread_count, 38);
    assert_int_equal(s->disk_size, 40);
    arena_free(s);
}

static void what_a_later_release_adds_to_a_topic_hides_nothing(void **state)
{
    (void)state;
    const struct hr_topic_info *topic = hear_spelled(IGGY_INFO_TOPIC, "il1lblllno0" PARTITION "ll");
    assert_string_equal(topic->name, "zwölf");
    assert_string_equal(topic->compression, "unknown");
    assert_int_equal(topic->durability, HR_DURABILITY_PERSISTED);
    assert_null(topic->partitions->next);
    struct reader options = reader_of((struct bytes){topic->options.encoded, topic->options.size});
    struct pair first;
    assert_true(pairs_next(&options, &first));
    assert_int_equal(first.value.kind, 200);
    arena_free(topic);

    topic = hear_spelled(IGGY_INFO_TOPIC, "il0l+llln00");
    assert_int_equal(topic->durability, HR_DURABILITY_DEFAULT);
    arena_free(topic);
}

static void a_user_has_permissions_or_four_zeros(void **state)
{
    (void)state;
    const struct hr_grant grants[] = {{7, HR_WHOLE_STREAM, HR_RIGHT_READ_STREAMS},
                                      {7, 5, HR_RIGHT_SEND}};
    const struct hr_user_info *user = hear_spelled(IGGY_INFO_USER, USER "+p");
    assert_int_equal(user->permissions->global_rights, HR_RIGHT_MANAGE_SERVERS);
    assert_int_equal(user->permissions->grant_count, 2);
    assert_memory_equal(user->permissions->grants, grants, sizeof grants);
    arena_free(user);
    user = hear_spelled(IGGY_INFO_USER, USER "----");
    assert_null(user->permissions);
    arena_free(user);
}

static void every_reply_that_is_cut_short_is_malformed(void **state)
{
    (void)state;
    for (enum iggy_info kind = 0; kind < IGGY_INFO_KINDS; kind++) {
        struct buffer reply = spell(samples[kind].item);
        for (size_t size = 0; size <= reply.size; size++) {
            const void *info = NULL;
            bool is_whole = size == reply.size || (size == 0 && samples[kind].is_repeatable);
            if ((hear(kind, (struct bytes){reply.data, size}, &info) == HR_OK) != is_whole)
                fail_msg("kind %d, %zu of %zu bytes", kind, size, reply.size);
            arena_free(info);
        }
        buffer_free(&reply);
    }
}

/* What a caller relies on: each list is as long as its count, and text is terminated UTF-8. */

static uint32_t length_of(const void *first)
{
    uint32_t length = 0;
    for (const void *item = first; item != NULL; length++)
        memcpy((void *)&item, item, sizeof item);
    return length;
}

static bool is_text(const char *text)
{
    return text_is_utf8(bytes_of_text(text));
}

static bool group_is_sound(const struct hr_group_info *group)
{
    for (const struct hr_member_info *member = group->members; member; member = member->next)
        if ((member->partitions != NULL) != (member->partition_count > 0))
            return false;
    return is_text(group->name) && length_of(group->members) == group->member_count;
}

static bool is_sound(enum iggy_info kind, const void *info)
{
    const struct hr_stream_info *stream = info;
    const struct hr_topic_info *topic = info;
    const struct hr_user_info *user = info;
    const struct hr_stats_info *stats = info;
    const struct hr_connection_info *connection = info;
    switch (kind) {
    case IGGY_INFO_STREAM:
        return is_text(stream->name) && length_of(stream->topics) == stream->topic_count;
    case IGGY_INFO_TOPIC:
        return is_text(topic->compression) &&
               length_of(topic->partitions) == topic->partition_count;
    case IGGY_INFO_GROUP:
        return group_is_sound(info);
    case IGGY_INFO_USER:
        return is_text(user->name) && user->status != HR_USER_STATUS_DEFAULT;
    case IGGY_INFO_STATS:
        return is_text(stats->host) && is_text(stats->server_version);
    case IGGY_INFO_CONNECTION:
        return is_text(connection->transport) && is_text(connection->address) &&
               length_of(connection->groups) == connection->group_count;
    case IGGY_INFO_REPLY:
        return info != NULL;
    default:
        return length_of(info) < 100;
    }
}

static void garble(struct dice *dice, struct buffer *reply)
{
    static const uint32_t counts[] = {0, 1, 255, 1 << 30, INT32_MAX, UINT32_MAX};
    size_t at = dice_below(dice, reply->size);
    if (dice_one_in(dice, 2) && reply->size - at >= 4)
        store_u32(reply->data + at, counts[dice_below(dice, ARRAY_LENGTH(counts))]);
    else if (dice_one_in(dice, 8))
        reply->size = at + 1;
    else
        reply->data[at] = (uint8_t)dice_next(dice);
}

/* A count that sized an allocation would show as HR_NO_MEMORY, or in the sanitizers. */
static void a_garbled_reply_is_malformed_or_sound(void **state)
{
    (void)state;
    struct seeds seeds = seeds_to_run(3000, 200000);
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct dice dice = {seed};
        for (enum iggy_info kind = 0; kind < IGGY_INFO_KINDS; kind++) {
            struct buffer reply = spell(samples[kind].item);
            for (uint32_t left = 1 + dice_below(&dice, 3); left > 0; left--)
                garble(&dice, &reply);
            const void *info = NULL;
            if (hear(kind, buffer_bytes(&reply), &info) == HR_OK && !is_sound(kind, info))
                fail_msg("kind %d, HEADRACE_TEST_SEED=%" PRIu64, kind, seed);
            arena_free(info);
            buffer_free(&reply);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stats_have_caches_and_may_have_later_fields),
        cmocka_unit_test(what_a_later_release_adds_to_a_topic_hides_nothing),
        cmocka_unit_test(a_user_has_permissions_or_four_zeros),
        cmocka_unit_test(every_reply_that_is_cut_short_is_malformed),
        cmocka_unit_test(a_garbled_reply_is_malformed_or_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
