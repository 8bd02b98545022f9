#include "model/permissions.h"

#include <stdlib.h>

#include "base/array.h"

enum { GRANTS_MAX = 65536 };

static int compare_grants(const void *left, const void *right)
{
    const struct grant *a = left;
    const struct grant *b = right;
    /* Adding 1 wraps SCOPE_WHOLE to the front. */
    uint64_t x = (uint64_t)a->stream << 32 | (uint32_t)(a->topic + 1);
    uint64_t y = (uint64_t)b->stream << 32 | (uint32_t)(b->topic + 1);
    return (x > y) - (x < y);
}

static unsigned read_rights(struct reader *r, unsigned first)
{
    unsigned rights = 0;
    for (unsigned right = first; right < RIGHTS_ALL; right <<= 1)
        rights |= reader_flag(r) ? right : 0;
    return rights;
}

static uint32_t read_id(struct reader *r)
{
    uint32_t id = reader_u32(r);
    reader_require(r, id != SCOPE_WHOLE);
    return id;
}

static bool add_grant(struct permissions *permissions, size_t *capacity, struct grant grant)
{
    if (permissions->grant_count == GRANTS_MAX ||
        !array_reserve(&permissions->grants, capacity, permissions->grant_count + 1, sizeof grant))
        return false;
    permissions->grants[permissions->grant_count++] = grant;
    return true;
}

void permissions_sort_and_merge(struct permissions *permissions)
{
    if (permissions->grant_count == 0)
        return;
    struct grant *grants = permissions->grants;
    qsort(grants, permissions->grant_count, sizeof *grants, compare_grants);
    size_t last = 0;
    for (size_t i = 1; i < permissions->grant_count; i++) {
        if (compare_grants(&grants[last], &grants[i]) == 0)
            grants[last].rights |= grants[i].rights;
        else
            grants[++last] = grants[i];
    }
    permissions->grant_count = last + 1;
}

enum hr_status permissions_decode(struct bytes encoded, struct permissions *out,
                                  struct hr_error *err)
{
    struct reader r = reader_of(encoded);
    *out = (struct permissions){.global = read_rights(&r, RIGHT_MANAGE_SERVERS)};
    size_t capacity = 0;
    bool room = true;
    while (room && reader_flag(&r)) {
        struct grant grant = {.stream = read_id(&r), .topic = SCOPE_WHOLE};
        grant.rights = read_rights(&r, RIGHT_MANAGE_STREAMS);
        room = add_grant(out, &capacity, grant);
        while (room && reader_flag(&r)) {
            grant.topic = read_id(&r);
            grant.rights = read_rights(&r, RIGHT_MANAGE_TOPICS);
            room = add_grant(out, &capacity, grant);
        }
    }
    if (room && reader_finish(&r)) {
        permissions_sort_and_merge(out);
        return HR_OK;
    }
    bool too_many = out->grant_count == GRANTS_MAX;
    permissions_free(out);
    if (room)
        return error_set(err, HR_MALFORMED, "the permissions are malformed");
    return too_many ? error_set(err, HR_TOO_LARGE, "a user has %d grants at most", GRANTS_MAX)
                    : error_no_memory(err);
}

struct bytes permissions_read(struct reader *r)
{
    struct reader ahead = *r;
    read_rights(&ahead, RIGHT_MANAGE_SERVERS);
    while (reader_flag(&ahead)) {
        read_id(&ahead);
        read_rights(&ahead, RIGHT_MANAGE_STREAMS);
        while (reader_flag(&ahead)) {
            read_id(&ahead);
            read_rights(&ahead, RIGHT_MANAGE_TOPICS);
        }
    }
    reader_require(r, !ahead.failed);
    return reader_bytes(r, r->left - ahead.left);
}

static void put_rights(struct buffer *out, unsigned rights, unsigned first)
{
    for (unsigned right = first; right < RIGHTS_ALL; right <<= 1)
        buffer_put_u8(out, (rights & right) != 0);
}

void permissions_encode(const struct permissions *permissions, struct buffer *out)
{
    put_rights(out, permissions->global, RIGHT_MANAGE_SERVERS);
    for (size_t i = 0; i < permissions->grant_count; i++) {
        const struct grant *grant = &permissions->grants[i];
        bool is_stream = grant->topic == SCOPE_WHOLE;
        buffer_put_u8(out, 1);
        buffer_put_u32(out, is_stream ? grant->stream : grant->topic);
        put_rights(out, grant->rights, is_stream ? RIGHT_MANAGE_STREAMS : RIGHT_MANAGE_TOPICS);
        if (i + 1 == permissions->grant_count || grant[1].topic == SCOPE_WHOLE)
            buffer_put_u8(out, 0); /* ends this stream's topics */
    }
    buffer_put_u8(out, 0);
}

void permissions_free(struct permissions *permissions)
{
    free(permissions->grants);
    *permissions = (struct permissions){0};
}

bool permissions_equal(const struct permissions *a, const struct permissions *b)
{
    return a->global == b->global && a->grant_count == b->grant_count &&
           (a->grant_count == 0 ||
            memcmp(a->grants, b->grants, a->grant_count * sizeof *a->grants) == 0);
}

static unsigned granted(const struct permissions *permissions, uint32_t stream, uint32_t topic)
{
    struct grant key = {.stream = stream, .topic = topic};
    const struct grant *found =
        bsearch(&key, permissions->grants, permissions->grant_count, sizeof key, compare_grants);
    return found != NULL ? found->rights : 0;
}

unsigned permissions_rights(const struct permissions *permissions, uint32_t stream, uint32_t topic)
{
    if (permissions->grant_count == 0)
        return permissions->global;
    return permissions->global | granted(permissions, stream, SCOPE_WHOLE) |
           granted(permissions, stream, topic);
}

bool permissions_forget(struct permissions *permissions, uint32_t stream, uint32_t topic)
{
    size_t kept = 0;
    for (size_t i = 0; i < permissions->grant_count; i++) {
        struct grant grant = permissions->grants[i];
        if (grant.stream != stream || (topic != SCOPE_WHOLE && grant.topic != topic))
            permissions->grants[kept++] = grant;
    }
    bool changed = kept < permissions->grant_count;
    permissions->grant_count = kept;
    return changed;
}
