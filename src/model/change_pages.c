#include "model/change_pages.h"

#include "base/base64.h"
#include "model/reference.h"

#define CURSOR_PREFIX "mc1_"
#define TOKEN_PREFIX "cs1_"

enum { PREFIX_BYTES = 4, CURSOR_BYTES = 44, TOKEN_FIXED_BYTES = 56, TOKEN_BYTES_MAX = 316 };

/* Cursors and tokens. */

static bool cursor_is_valid(const struct hr_change_cursor *cursor)
{
    return cursor->op != 0 || (cursor->checksum.low | cursor->checksum.high | cursor->ordinal) == 0;
}

static void store_cursor(uint8_t *out, const struct hr_change_cursor *cursor)
{
    store_u128(out, u128_of_public(cursor->log_id));
    store_u64(out + 16, cursor->op);
    store_u128(out + 24, u128_of_public(cursor->checksum));
    store_u32(out + 40, cursor->ordinal);
}

void change_cursor_put(struct buffer *out, const struct hr_change_cursor *cursor)
{
    uint8_t encoded[CURSOR_BYTES];
    store_cursor(encoded, cursor);
    buffer_put(out, encoded, sizeof encoded);
}

struct hr_change_cursor change_cursor_read(struct reader *r)
{
    struct hr_change_cursor cursor = {.log_id = u128_to_public(reader_u128(r))};
    cursor.op = reader_u64(r);
    cursor.checksum = u128_to_public(reader_u128(r));
    cursor.ordinal = reader_u32(r);
    reader_require(r, cursor_is_valid(&cursor));
    return cursor;
}

bool change_cursor_equal(const struct hr_change_cursor *a, const struct hr_change_cursor *b)
{
    uint8_t encoded[2][CURSOR_BYTES];
    store_cursor(encoded[0], a);
    store_cursor(encoded[1], b);
    return memcmp(encoded[0], encoded[1], CURSOR_BYTES) == 0;
}

size_t item_key_id_count(uint8_t group)
{
    static const uint8_t counts[CHANGE_GROUP_COUNT + 1] = {0, 1, 2, 2, 3, 4, 1, 1, 1};
    return group <= CHANGE_GROUP_COUNT ? counts[group] : 0;
}

struct item_key item_key_of(uint8_t group, const struct change_body *body)
{
    if (group == HR_CHANGES_SESSIONS)
        return (struct item_key){.ids = {body->session}};
    if (group == HR_CHANGES_PERSONAL_ACCESS_TOKENS)
        return (struct item_key){.ids = {body->user_id}, .name = body->name};
    if (group == HR_CHANGES_USERS)
        return (struct item_key){.ids = {body->user_id}};
    uint64_t ids[] = {body->stream_id, body->topic_id, body->group_id, body->member_id};
    struct item_key key = {0};
    memcpy(key.ids, ids, item_key_id_count(group) * sizeof *ids);
    return key;
}

int item_key_compare(const struct item_key *a, const struct item_key *b)
{
    for (size_t i = 0; i < ARRAY_LENGTH(a->ids); i++)
        if (a->ids[i] != b->ids[i])
            return a->ids[i] < b->ids[i] ? -1 : 1;
    return bytes_compare(a->name, b->name);
}

static struct item_key read_key(struct reader *r, uint8_t group)
{
    struct item_key key = {0};
    for (size_t i = 0; i < item_key_id_count(group); i++)
        key.ids[i] = group == HR_CHANGES_SESSIONS ? reader_u64(r) : reader_u32(r);
    if (group == HR_CHANGES_PERSONAL_ACCESS_TOKENS) {
        key.name = reader_sized8(r);
        reader_require(r, name_is_valid(key.name));
    }
    return key;
}

static struct bytes encoded_key(const struct hr_page_token *token)
{
    return (struct bytes){token->last_key, MIN(token->last_key_size, sizeof token->last_key)};
}

struct item_key page_token_key(const struct hr_page_token *token)
{
    struct reader r = reader_of(encoded_key(token));
    return read_key(&r, token->last_group);
}

void page_token_set_key(struct hr_page_token *token, uint8_t group, const struct item_key *key)
{
    size_t size = 0;
    for (size_t i = 0; i < item_key_id_count(group); i++) {
        store_u64(token->last_key + size, key->ids[i]);
        size += group == HR_CHANGES_SESSIONS ? 8 : 4;
    }
    if (key->name.size > 0) {
        token->last_key[size++] = (uint8_t)key->name.size;
        memcpy(token->last_key + size, key->name.data, key->name.size);
    }
    token->last_group = group;
    token->last_key_size = (uint16_t)(size + key->name.size);
}

static bool token_is_valid(const struct hr_page_token *token)
{
    struct reader key = reader_of(encoded_key(token));
    read_key(&key, token->last_group);
    return cursor_is_valid(&token->anchor) && token->required_head >= token->anchor.op &&
           item_key_id_count(token->last_group) > 0 &&
           (token->groups_mask & change_group_bit(token->last_group)) != 0 &&
           token->last_key_size <= sizeof token->last_key && reader_finish(&key);
}

static struct bytes store_token(uint8_t out[TOKEN_BYTES_MAX], const struct hr_page_token *token)
{
    struct bytes key = encoded_key(token);
    store_cursor(out, &token->anchor);
    store_u64(out + CURSOR_BYTES, token->required_head);
    out[52] = token->groups_mask;
    out[53] = token->last_group;
    store_u16(out + 54, (uint16_t)key.size);
    memcpy(out + TOKEN_FIXED_BYTES, key.data, key.size);
    return (struct bytes){out, TOKEN_FIXED_BYTES + key.size};
}

static bool decode_token(struct bytes encoded, struct hr_page_token *out)
{
    struct reader r = reader_of(encoded);
    *out = (struct hr_page_token){.anchor = change_cursor_read(&r)};
    out->required_head = reader_u64(&r);
    out->groups_mask = reader_u8(&r);
    out->last_group = reader_u8(&r);
    out->last_key_size = reader_u16(&r);
    struct bytes key = reader_bytes(&r, out->last_key_size);
    if (!reader_finish(&r) || key.size == 0 || key.size > sizeof out->last_key)
        return false;
    memcpy(out->last_key, key.data, key.size);
    return token_is_valid(out);
}

static void put_optional_token(struct buffer *out, bool has_token,
                               const struct hr_page_token *token)
{
    uint8_t storage[TOKEN_BYTES_MAX];
    struct bytes encoded = has_token ? store_token(storage, token) : (struct bytes){0};
    buffer_put_u16(out, (uint16_t)encoded.size);
    buffer_put(out, encoded.data, encoded.size);
}

static bool read_optional_token(struct reader *r, struct hr_page_token *out)
{
    struct bytes encoded = reader_bytes(r, reader_u16(r));
    reader_require(r, encoded.size == 0 || decode_token(encoded, out));
    return encoded.size > 0;
}

static struct hr_change_text format(const char *prefix, struct bytes encoded)
{
    struct hr_change_text out = {0};
    _Static_assert(sizeof out.text >= PREFIX_BYTES + BASE64_CAPACITY(TOKEN_BYTES_MAX), "must fit");
    memcpy(out.text, prefix, PREFIX_BYTES);
    base64_encode(encoded, BASE64_URL, out.text + PREFIX_BYTES);
    return out;
}

struct hr_change_text change_cursor_format(const struct hr_change_cursor *cursor)
{
    uint8_t encoded[CURSOR_BYTES];
    store_cursor(encoded, cursor);
    return format(CURSOR_PREFIX, (struct bytes){encoded, sizeof encoded});
}

struct hr_change_text page_token_format(const struct hr_page_token *token)
{
    uint8_t storage[TOKEN_BYTES_MAX];
    return format(TOKEN_PREFIX, store_token(storage, token));
}

/* Empty if the text is bad. */
static struct bytes parse(const char *prefix, struct bytes text, uint8_t storage[TOKEN_BYTES_MAX])
{
    size_t size = 0;
    bool is_sound =
        text.size > PREFIX_BYTES && memcmp(text.data, prefix, PREFIX_BYTES) == 0 &&
        base64_decode((struct bytes){text.data + PREFIX_BYTES, text.size - PREFIX_BYTES},
                      BASE64_URL, storage, TOKEN_BYTES_MAX, &size);
    return (struct bytes){storage, is_sound ? size : 0};
}

bool change_cursor_parse(struct bytes text, struct hr_change_cursor *out)
{
    uint8_t storage[TOKEN_BYTES_MAX];
    struct reader r = reader_of(parse(CURSOR_PREFIX, text, storage));
    *out = change_cursor_read(&r);
    return reader_finish(&r);
}

bool page_token_parse(struct bytes text, struct hr_page_token *out)
{
    uint8_t storage[TOKEN_BYTES_MAX];
    return decode_token(parse(TOKEN_PREFIX, text, storage), out);
}

/* Queries. */

enum hr_status change_groups_mask(struct bytes groups, unsigned *out, struct hr_error *err)
{
    *out = groups.size == 0 ? CHANGES_ALL_GROUPS : 0;
    for (size_t i = 0; i < groups.size; i++) {
        if (change_group_name(groups.data[i]) == NULL)
            return error_set(err, HR_INVALID_QUERY, "there is no group %u", groups.data[i]);
        *out |= change_group_bit(groups.data[i]);
    }
    return HR_OK;
}

static const char *fault_of(const struct change_query *query, unsigned mask)
{
    bool is_current = query->start == HR_CHANGES_CURRENT;
    if ((unsigned)query->start > HR_CHANGES_CURRENT)
        return "the start is unknown";
    if (query->start != HR_CHANGES_AFTER &&
        !change_cursor_equal(&query->cursor, &(struct hr_change_cursor){0}))
        return "a cursor needs the start 'after'";
    if (!cursor_is_valid(&query->cursor))
        return "the cursor is invalid";
    if (query->limit < 1 || query->limit > CHANGES_LIMIT_MAX)
        return "the limit is 1 to 1000";
    if (query->has_since && query->has_until && query->since > query->until)
        return "'since' is after 'until'";
    if ((query->has_since || query->has_until) && (is_current || query->start == HR_CHANGES_LATEST))
        return "the starts 'latest' and 'current' take no time bounds";
    if (is_current && change_groups_with_parents(mask) != mask)
        return "with the start 'current', a group needs its parents, as topics needs streams";
    if (query->has_token && !is_current)
        return "a page token needs the start 'current'";
    if (query->has_token && !token_is_valid(&query->token))
        return "the page token is invalid";
    if (query->has_token && query->token.groups_mask != mask)
        return "the page token is for other groups";
    return NULL;
}

enum hr_status change_query_check(const struct change_query *query, struct hr_error *err)
{
    unsigned mask = 0;
    enum hr_status status = change_groups_mask(query->groups, &mask, err);
    const char *fault = status == HR_OK ? fault_of(query, mask) : NULL;
    return fault != NULL ? error_set(err, HR_INVALID_QUERY, "%s", fault) : status;
}

static bool read_optional_time(struct reader *r, uint64_t *out)
{
    bool is_there = reader_flag(r);
    *out = is_there ? reader_u64(r) : 0;
    return is_there;
}

enum hr_status change_query_decode(struct bytes encoded, struct change_query *out,
                                   struct hr_error *err)
{
    struct reader r = reader_of(encoded);
    *out = (struct change_query){.start = reader_u8(&r)};
    out->cursor = change_cursor_read(&r);
    out->has_since = read_optional_time(&r, &out->since);
    out->has_until = read_optional_time(&r, &out->until);
    out->limit = reader_u32(&r);
    out->groups = reader_sized8(&r);
    out->has_token = read_optional_token(&r, &out->token);
    if (!reader_finish(&r))
        return error_set(err, HR_INVALID_QUERY, "the query is malformed");
    return change_query_check(out, err);
}

static void put_optional_time(struct buffer *out, bool is_there, uint64_t time)
{
    buffer_put_u8(out, is_there);
    if (is_there)
        buffer_put_u64(out, time);
}

/* Repeats are dropped only if there are too many to count. */
static void put_groups(struct buffer *out, struct bytes groups)
{
    uint8_t distinct[CHANGE_GROUP_COUNT];
    size_t count = 0;
    for (size_t i = 0; groups.size > UINT8_MAX && i < groups.size; i++)
        if (count < sizeof distinct && memchr(distinct, groups.data[i], count) == NULL)
            distinct[count++] = groups.data[i];
    buffer_put_sized8(out, count > 0 ? (struct bytes){distinct, count} : groups);
}

void change_query_encode(const struct change_query *query, struct buffer *out)
{
    buffer_put_u8(out, (uint8_t)query->start);
    change_cursor_put(out, &query->cursor);
    put_optional_time(out, query->has_since, query->since);
    put_optional_time(out, query->has_until, query->until);
    buffer_put_u32(out, (uint32_t)query->limit);
    put_groups(out, query->groups);
    put_optional_token(out, query->has_token, &query->token);
}

/* Pages. */

void change_page_encode(const struct change_page *page, struct buffer *out)
{
    buffer_put_u8(out, (uint8_t)page->status);
    buffer_put_u8(out, (uint8_t)page->phase);
    buffer_put_u8(out, page->has_log_id);
    if (page->has_log_id)
        buffer_put_u128(out, page->log_id);
    buffer_put_u64(out, page->oldest_op);
    buffer_put_u64(out, page->retained_since);
    buffer_put_u64(out, page->head_op);
    buffer_put_u8(out, page->has_next);
    if (page->has_next)
        change_cursor_put(out, &page->next);
    buffer_put_u8(out, page->has_more);
    for (enum hr_changes_phase phase = HR_PHASE_CHANGES; phase <= HR_PHASE_CURRENT; phase++) {
        buffer_put_u32(out, phase == page->phase ? page->count : 0);
        if (phase == page->phase)
            buffer_put(out, page->entries.data, page->entries.size);
    }
    put_optional_token(out, page->has_token, &page->token);
}

bool change_page_next(const struct change_page *page, struct reader *entries, struct change *out)
{
    if (!reader_has_more(entries))
        return false;
    if (page->phase == HR_PHASE_CURRENT)
        change_read_item(entries, out);
    else
        change_read_record(entries, out);
    return !entries->failed;
}

static void read_entries(struct reader *r, struct change_page *page)
{
    page->count = reader_u32(r);
    struct reader ahead = *r;
    struct change entry;
    for (uint32_t i = 0; i < page->count && !r->failed; i++)
        reader_require(r, change_page_next(page, &ahead, &entry));
    page->entries = reader_bytes(r, r->left - ahead.left);
}

void change_page_read(struct reader *r, struct change_page *out)
{
    *out = (struct change_page){.status = reader_u8(r)};
    out->phase = reader_u8(r);
    reader_require(r, out->status <= HR_CHANGES_RESET && out->phase <= HR_PHASE_CURRENT);
    out->has_log_id = reader_flag(r);
    if (out->has_log_id)
        out->log_id = reader_u128(r);
    out->oldest_op = reader_u64(r);
    out->retained_since = reader_u64(r);
    out->head_op = reader_u64(r);
    out->has_next = reader_flag(r);
    if (out->has_next)
        out->next = change_cursor_read(r);
    out->has_more = reader_flag(r);
    for (enum hr_changes_phase phase = HR_PHASE_CHANGES; phase <= HR_PHASE_CURRENT; phase++) {
        if (phase == out->phase)
            read_entries(r, out);
        else
            reader_require(r, reader_u32(r) == 0);
    }
    out->has_token = read_optional_token(r, &out->token);
    reader_require(r, !out->has_token || out->phase == HR_PHASE_CURRENT);
}
