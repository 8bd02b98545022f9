/* The change log: cursors, page tokens, queries, pages, and a mirror's saved state.
 *
 * Each has one spelling, so what decodes is encoded to the same bytes. A page is shown as JSON, and
 * whatever pages a mirror takes, it can load the state that it saves. */
#include "base/arena.h"
#include "client/mirror/follower.h"
#include "client/mirror/saved.h"
#include "fuzz/samples.h"
#include "fuzz/stage.h"
#include "wire/iggy/metadata.h"
#include "json/changes.h"
#include "json/scan.h"

enum kind { CURSOR, TOKEN, QUERY, PAGES, SAVED, KIND_COUNT };

static bool run_cursor(struct bytes text)
{
    struct hr_change_cursor cursor;
    if (!change_cursor_parse(text, &cursor))
        return false;
    require(bytes_equal(bytes_of_text(change_cursor_format(&cursor).text), text));
    return true;
}

static bool run_token(struct bytes text)
{
    struct hr_page_token token;
    if (!page_token_parse(text, &token))
        return false;
    struct hr_page_token copy = token;
    struct item_key key = page_token_key(&token);
    page_token_set_key(&copy, token.last_group, &key);
    require(bytes_equal(bytes_of_text(page_token_format(&copy).text), text));
    return true;
}

static bool run_query(struct bytes encoded)
{
    struct change_query query;
    if (change_query_decode(encoded, &query, NULL) != HR_OK)
        return false;
    struct buffer again = {0};
    change_query_encode(&query, &again);
    require(fuzz_encoded_as(&again, encoded) && query.limit <= CHANGES_LIMIT_MAX);
    return true;
}

static void check_saving(const struct replica *replica)
{
    struct hr_error err;
    struct buffer saved = {0};
    struct buffer again = {0};
    struct replica loaded = {.groups = replica->groups};
    saved_encode(replica, &saved);
    require_ok(saved_decode(buffer_bytes(&saved), &loaded, &err));
    saved_encode(&loaded, &again);
    require(fuzz_encoded_as(&again, buffer_bytes(&saved)));
    replica_clear(&loaded);
    buffer_free(&saved);
}

static bool read_page(struct bytes encoded, struct change_page *page)
{
    struct hr_error err;
    struct reader r = reader_of(encoded);
    change_page_read(&r, page);
    if (!reader_finish(&r))
        return false;
    struct buffer out = {0};
    change_page_encode(page, &out);
    require(fuzz_encoded_as(&out, encoded));
    require(json_put_change_page(&out, page));
    require_ok(json_scan_value(buffer_bytes(&out), &err));
    buffer_free(&out);
    const struct hr_changes_info *info = NULL;
    r = reader_of(encoded);
    require_ok(metadata_hear_page(&r, &info, &err));
    arena_free(info);
    return true;
}

static bool take_page(struct follower *follower, struct bytes encoded)
{
    struct change_page page;
    const struct hr_mirror_event_info *event = NULL;
    bool is_taken = read_page(encoded, &page) && follower->phase != FOLLOWER_STOPPED &&
                    follower_take(follower, &page, &event, NULL) == HR_OK;
    arena_free(event);
    follower_tidy(follower);
    return is_taken;
}

static bool run_pages(struct bytes input)
{
    struct follower follower = {0};
    follower_init(&follower, change_groups_with_parents(fuzz_byte(&input) | 1U));
    bool is_accepted = true;
    while (input.size > 0)
        is_accepted &= take_page(&follower, fuzz_part(&input));
    if (follower.has_view)
        check_saving(&follower.view);
    follower_free(&follower);
    return is_accepted;
}

static bool run_saved(struct bytes saved)
{
    seal_file(saved, 0);
    struct replica replica = {.groups = CHANGES_ALL_GROUPS};
    bool is_accepted = saved_decode(saved, &replica, NULL) == HR_OK;
    if (is_accepted)
        check_saving(&replica);
    replica_clear(&replica);
    return is_accepted;
}

bool fuzz_run(struct bytes input)
{
    static bool (*const runs[KIND_COUNT])(struct bytes) = {run_cursor, run_token, run_query,
                                                           run_pages, run_saved};
    enum kind kind = fuzz_byte(&input) % KIND_COUNT;
    return runs[kind](input);
}

static void put_text(struct buffer *seed, struct hr_change_text text)
{
    buffer_put(seed, text.text, strlen(text.text));
}

/* Asks what the follower wants to know until it has heard all, and notes each step as seeds. */
static void follow(struct seeds *seeds, struct buffer *pages, struct talk *talk,
                   struct follower *follower)
{
    struct change_page page;
    do {
        struct buffer *query = seed_add(seeds, QUERY);
        follower->query.limit = 12;
        change_query_encode(&follower->query, query);
        talk_say(talk, IGGY_OP_READ, IGGY_GET_CHANGES,
                 (struct bytes){query->data + 1, query->size - 1});
        require(talk_hear(talk) && talk->is_success && read_page(talk->body, &page));
        seed_put_part(pages, talk->body);
        put_text(seed_add(seeds, CURSOR), change_cursor_format(&page.next));
        if (page.has_token)
            put_text(seed_add(seeds, TOKEN), page_token_format(&page.token));
        require(take_page(follower, talk->body));
    } while (follower->phase != FOLLOWER_FOLLOWING || page.has_more);
}

void fuzz_sow(struct seeds *seeds)
{
    static const struct {
        uint8_t operation;
        const char *words;
    } changes[] = {
        {IGGY_OP_CREATE_STREAM, "'new"},
        {IGGY_OP_CREATE_TOPIC, "@new 4:1 't"},
        {IGGY_OP_UPDATE_STREAM, "@s 'r"},
        {IGGY_OP_UPDATE_TOPIC, "@r @t 't message_expiry=1h"},
        {IGGY_OP_CREATE_PARTITIONS, "@r @t 4:1"},
        {IGGY_OP_DELETE_PARTITIONS, "@r @t 4:2"},
        {IGGY_OP_CREATE_GROUP, "@r @t 'h"},
        {IGGY_OP_JOIN_GROUP, "@r @t @h"},
        {IGGY_OP_LEAVE_GROUP, "@r @t @g"},
        {IGGY_OP_PURGE_TOPIC, "@r @t"},
        {IGGY_OP_CREATE_TOKEN, "'new 8:0"},
        {IGGY_OP_UPDATE_USER, "@ann 1:1 'bob 1:0"},
        {IGGY_OP_DELETE_USER, "@bob"},
        {IGGY_OP_DELETE_STREAM, "@e"},
    };
    struct stage *stage = stage_open(DOOR_IGGY);
    struct talk talk;
    require(talk_open(&talk, stage, IGGY_0_9));
    talk_ask(&talk, IGGY_OP_JOIN_GROUP, 0, "@s @t @g");
    struct follower follower = {0};
    follower_init(&follower, CHANGES_ALL_GROUPS);
    struct buffer *pages = seed_add(seeds, PAGES);
    buffer_put_u8(pages, CHANGES_ALL_GROUPS);
    follow(seeds, pages, &talk, &follower);
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++)
        talk_ask(&talk, changes[i].operation, 0, changes[i].words);
    follow(seeds, pages, &talk, &follower);

    struct buffer saved = {0};
    saved_encode(&follower.view, &saved);
    buffer_put(seed_add(seeds, SAVED), saved.data, saved.size);
    buffer_free(&saved);
    follower_free(&follower);
    talk_close(&talk);
    stage_close(stage, false);
}
