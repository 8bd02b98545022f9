/* Asking the change log: cursors, page tokens, queries and the pages that answer them. What is
 * decoded points into its input. */
#pragma once

#include "base/error.h"
#include "model/changes.h"

enum {
    CHANGES_LIMIT_DEFAULT = 100,
    CHANGES_LIMIT_MAX = 1000,
    CHANGES_ALL_GROUPS = 0xff,
};

static inline struct hr_u128 u128_to_public(struct u128 value)
{
    return (struct hr_u128){value.low, value.high};
}

static inline struct u128 u128_of_public(struct hr_u128 value)
{
    return (struct u128){value.low, value.high};
}

void change_cursor_put(struct buffer *out, const struct hr_change_cursor *cursor);
struct hr_change_cursor change_cursor_read(struct reader *r);
bool change_cursor_equal(const struct hr_change_cursor *a, const struct hr_change_cursor *b);

struct hr_change_text change_cursor_format(const struct hr_change_cursor *cursor);
struct hr_change_text page_token_format(const struct hr_page_token *token);
MUST_USE bool change_cursor_parse(struct bytes text, struct hr_change_cursor *out);
MUST_USE bool page_token_parse(struct bytes text, struct hr_page_token *out);

/* What orders the items of a group: the ids of their parents and their own, and a token's name. */
struct item_key {
    uint64_t ids[4];
    struct bytes name;
};

/* 0 for an unknown group. */
size_t item_key_id_count(uint8_t group);
struct item_key item_key_of(uint8_t group, const struct change_body *body);
int item_key_compare(const struct item_key *a, const struct item_key *b);

/* The first borrows from the token, which must be valid. */
struct item_key page_token_key(const struct hr_page_token *token);
void page_token_set_key(struct hr_page_token *token, uint8_t group, const struct item_key *key);

struct change_query {
    enum hr_changes_start start;
    struct hr_change_cursor cursor; /* zero unless the start is HR_CHANGES_AFTER */
    bool has_since, has_until, has_token;
    uint64_t since, until;
    uint64_t limit;
    struct bytes groups; /* codes, in any order; none for all */
    struct hr_page_token token;
};

/* These three refuse with HR_INVALID_QUERY. Decoding checks too. */
MUST_USE enum hr_status change_groups_mask(struct bytes groups, unsigned *out,
                                           struct hr_error *err);
MUST_USE enum hr_status change_query_check(const struct change_query *query, struct hr_error *err);
MUST_USE enum hr_status change_query_decode(struct bytes encoded, struct change_query *out,
                                            struct hr_error *err);

/* Of one that has been checked. */
void change_query_encode(const struct change_query *query, struct buffer *out);

struct change_page {
    enum hr_changes_status status;
    enum hr_changes_phase phase;
    bool has_log_id, has_next, has_more, has_token;
    struct u128 log_id;
    uint64_t oldest_op, retained_since, head_op;
    struct hr_change_cursor next;
    uint32_t count;
    struct bytes entries; /* records or items, as the phase says, encoded back to back */
    struct hr_page_token token;
};

void change_page_encode(const struct change_page *page, struct buffer *out);

/* Checks every entry too. Fails the reader on anything malformed. */
void change_page_read(struct reader *r, struct change_page *out);

/* Walks the entries of a page, with a reader of them. */
MUST_USE bool change_page_next(const struct change_page *page, struct reader *entries,
                               struct change *out);
