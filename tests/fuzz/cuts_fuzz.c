/* The records of __barrier_state: keys, starts, cuts and their details, and the client's cache.
 *
 * What decodes is encoded to the same bytes, and the shortcuts agree with the decoders. The cache
 * moves on only past a record that it takes, and holds only complete cuts, in order. */
#include <headrace/headrace.h>

#include "base/big_endian.h"
#include "client/cuts/info.h"
#include "fuzz/fuzz.h"
#include "model/cuts.h"

enum kind { KEY, START, CUT, CACHE, KIND_COUNT };

static bool run_key(struct bytes encoded, struct arena *arena)
{
    (void)arena;
    struct barrier_key key;
    if (barrier_key_decode(encoded, &key, NULL) != HR_OK)
        return false;
    struct buffer again = {0};
    barrier_key_encode(&key, &again);
    require(fuzz_encoded_as(&again, encoded));
    return true;
}

/* The partitions that a start claims, each of which takes memory. Only the server writes starts,
 * and the decoder allows as many as a server could have, which is more than a fuzzer has room for.
 */
static uint64_t count_partitions(struct bytes start)
{
    struct reader r = reader_of(start);
    reader_bytes(&r, 18);
    uint64_t total = 0;
    while (reader_has_more(&r)) {
        reader_bytes(&r, (uint16_t)reader_be(&r, 2));
        total += (uint32_t)reader_be(&r, 4);
    }
    return total;
}

static bool run_start(struct bytes value, struct arena *arena)
{
    struct hr_error err;
    struct cut cut;
    uint64_t total = count_partitions(value);
    if ((total > 1000 && total <= INT32_MAX) || cut_decode_start(value, arena, &cut, NULL) != HR_OK)
        return false;
    require(!cut.is_complete && cut.missing_count == total);
    struct buffer partial = {0};
    cut_encode(&cut, &partial);
    require_ok(cut_decode(buffer_bytes(&partial), arena, &cut, &err));
    buffer_free(&partial);
    return true;
}

static bool run_cut(struct bytes input, struct arena *arena)
{
    struct bytes value = fuzz_part(&input);
    struct bytes details = fuzz_part(&input);
    struct bytes identities = cut_details_identities(details);
    struct cut cut;
    if (cut_decode(value, arena, &cut, NULL) != HR_OK)
        return false;
    struct buffer again = {0};
    cut_encode(&cut, &again);
    require(fuzz_encoded_as(&again, value));
    require(cut_value_is_complete(value) == cut.is_complete);
    require(cut_value_triggered_ms(value) == cut.triggered_ms);

    if (cut_decode_details(details, arena, &cut, NULL) != HR_OK)
        return false;
    cut_encode_details(&cut, &again);
    again.size -= identities.size == details.size ? 4 : 0; /* the count of consumers is optional */
    require(fuzz_encoded_as(&again, details));
    if (cut_is_presentable(&cut))
        require(cut_present(&cut, bytes_of_text("g"), arena)->topic_count == cut.topic_count);
    require(cut_decode_details(identities, arena,
                               &(struct cut){.topics = cut.topics, .topic_count = cut.topic_count},
                               NULL) == HR_OK);
    return true;
}

static bool run_cache(struct bytes input, struct arena *arena)
{
    (void)arena;
    struct hr_error err;
    struct hr_cut_cache *cache = NULL;
    require_ok(hr_cut_cache_create(&cache, &err));
    bool is_accepted = true;
    for (uint64_t offset = 0; input.size > 0 && is_accepted; offset++) {
        struct bytes key = fuzz_part(&input);
        struct bytes value = fuzz_part(&input);
        struct hr_cut_record record = {sizeof record, 0,          offset,    key.data,
                                       key.size,      value.data, value.size};
        is_accepted = hr_cut_cache_feed(cache, &record, NULL) == HR_OK;
        require(hr_cut_cache_position(cache, 0) == offset + is_accepted);
    }
    const struct hr_cut_info *cuts = NULL;
    require_ok(hr_cut_cache_after(cache, "g", -1, &cuts, &err));
    hr_cut_cache_free(cache);
    for (const struct hr_cut_info *cut = cuts; cut != NULL; cut = cut->next)
        require(cut->is_complete && (cut->next == NULL || cut->next->epoch > cut->epoch));
    is_accepted &= cuts != NULL;
    hr_info_free(cuts);
    return is_accepted;
}

bool fuzz_run(struct bytes input)
{
    static bool (*const runs[KIND_COUNT])(struct bytes, struct arena *) = {run_key, run_start,
                                                                           run_cut, run_cache};
    enum kind kind = fuzz_byte(&input) % KIND_COUNT;
    struct arena arena = {0};
    bool is_accepted = runs[kind](input, &arena);
    arena_free(arena.any);
    return is_accepted;
}

static void put_key(struct buffer *seed, enum barrier_kind kind, int64_t epoch)
{
    barrier_key_encode(&(struct barrier_key){(int16_t)kind, bytes_of_text("g"), epoch}, seed);
}

void fuzz_sow(struct seeds *seeds)
{
    struct cut_partition partitions[] = {{0, 5, 16}, {1, 7, 17}};
    struct cut_topic topics[] = {
        {.name = bytes_of_text("s.t"), .partitions = partitions, .partition_count = 2},
        {.name = bytes_of_text("u"), .partitions = partitions, .partition_count = 1}};
    struct cut_missing missing = {bytes_of_text("u"), 1};
    struct cut_consumer consumer = {.kind = 2, .name = bytes_of_text("c"), .next = 3};
    struct cut cut = {.triggered_ms = 10,
                      .completed_ms = 11,
                      .topics = topics,
                      .topic_count = 2,
                      .missing = &missing,
                      .missing_count = 1,
                      .consumers = &consumer,
                      .consumer_count = 1};
    put_key(seed_add(seeds, KEY), BARRIER_CUT, 1);
    cut_encode_start(&cut, 1, seed_add(seeds, START));
    struct buffer *seed = seed_add(seeds, CUT);
    cut_encode(&cut, seed);
    seed_end_part(seed);
    cut_encode_details(&cut, seed);

    /* Out of order, then one that is partial, and a tombstone. */
    static const int64_t epochs[] = {2, 1, 4, 3, 2};
    seed = seed_add(seeds, CACHE);
    for (size_t i = 0; i < ARRAY_LENGTH(epochs); i++) {
        put_key(seed, BARRIER_CUT, epochs[i]);
        seed_end_part(seed);
        cut.is_complete = i < 3;
        cut.missing_count = !cut.is_complete;
        if (i < 4)
            cut_encode(&cut, seed);
        seed_end_part(seed);
    }
}
