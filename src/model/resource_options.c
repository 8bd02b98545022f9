#include "model/resource_options.h"

#include <headrace/users.h>

#include "base/text.h"
#include "model/reference.h"
#include "model/stream_options.h"

enum { KEYS_MAX = 64 }; /* of one update; more than any scope has */

static const struct column {
    const char *key;
    enum resource_scope scope;
    enum hr_status refusal;
    const char *meaning;
} columns[] = {
    {"name", RESOURCE_TOPIC, HR_INVALID_TOPIC_NAME, "1 to 255 bytes, unique in its stream"},
    {"name", RESOURCE_STREAM, HR_INVALID_STREAM_NAME, "1 to 255 bytes, unique"},
    {"username", RESOURCE_USER, HR_INVALID_USERNAME, "3 to 50 bytes, unique"},
    {"status", RESOURCE_USER, HR_INVALID_USER_STATUS, "active or inactive"},
};

static const enum topic_option listed_topic_options[] = {
    TOPIC_COMPRESSION,   TOPIC_EXPIRY,           TOPIC_MAX_SIZE,
    TOPIC_SEGMENT_SIZE,  TOPIC_DURABILITY,       TOPIC_OFFSET_DURABILITY,
    TOPIC_RESIZE_POLICY, TOPIC_MESSAGES_TO_SAVE, TOPIC_BYTES_TO_SAVE,
    TOPIC_PREALLOCATE,
};

static const struct column *find_column(enum resource_scope scope, struct bytes key)
{
    for (const struct column *column = columns; column < columns + ARRAY_LENGTH(columns); column++)
        if (column->scope == scope && bytes_equal_text(key, column->key))
            return column;
    return NULL;
}

static bool is_internal(enum resource_scope scope, struct bytes key)
{
    return bytes_equal_text(key, "critical_keys") ||
           (scope == RESOURCE_STREAM && bytes_equal_text(key, "encryption_key_wrapped"));
}

static bool is_known(enum resource_scope scope, struct bytes key)
{
    return resource_option_flags(scope, key) != 0 ||
           (scope == RESOURCE_TOPIC && topic_option_find(key) != TOPIC_OPTION_COUNT);
}

unsigned resource_option_flags(enum resource_scope scope, struct bytes key)
{
    if (find_column(scope, key) != NULL)
        return OPTION_UPDATABLE;
    if (is_internal(scope, key) || (scope == RESOURCE_STREAM && stream_option_is_derived(key)))
        return OPTION_READ_ONLY;
    if (scope == RESOURCE_STREAM && bytes_equal_text(key, STREAM_OPTION_KEY))
        return OPTION_SECRET | OPTION_CRITICAL;
    enum topic_option option =
        scope == RESOURCE_TOPIC ? topic_option_find(key) : TOPIC_OPTION_COUNT;
    /* Iggy 0.9 could change the compression, and its clients still can. */
    bool changes = option != TOPIC_OPTION_COUNT && option != TOPIC_COMPRESSION &&
                   topic_option_is_updatable(option);
    return changes ? OPTION_UPDATABLE | OPTION_RESETTABLE : 0;
}

bool resource_options_describe(enum resource_scope scope, size_t index,
                               struct option_description *out, unsigned *out_flags)
{
    const struct column *column = columns;
    while (column < columns + ARRAY_LENGTH(columns) && (column->scope != scope || index-- > 0))
        column++;
    if (column < columns + ARRAY_LENGTH(columns))
        *out = (struct option_description){
            .key = column->key, .meaning = column->meaning, .default_value.kind = VALUE_STRING};
    else if (scope == RESOURCE_TOPIC && index < ARRAY_LENGTH(listed_topic_options))
        topic_options_describe(listed_topic_options[index], out);
    else if (scope == RESOURCE_STREAM && index < STREAM_OPTION_COUNT)
        stream_options_describe(index, out);
    else
        return false;
    *out_flags = resource_option_flags(scope, bytes_of_text(out->key));
    return true;
}

/* Updates. */

struct keys {
    struct bytes items[KEYS_MAX];
    size_t count, set_count; /* those that are set come first */
};

static void add_key(struct keys *keys, struct bytes key, struct reader *from)
{
    for (size_t i = 0; i < keys->count; i++)
        reader_require(from, !bytes_equal(keys->items[i], key));
    if (keys->count < KEYS_MAX) /* one of those is unknown, and is refused */
        keys->items[keys->count++] = key;
}

static bool list_keys(struct bytes set, struct bytes resets, struct keys *out)
{
    struct reader pairs = reader_of(set);
    for (struct pair pair; pairs_next(&pairs, &pair);) {
        reader_require(&pairs, pair.key.kind == VALUE_STRING);
        add_key(out, pair.key.bytes, &pairs);
    }
    out->set_count = out->count;
    struct reader names = reader_of(resets);
    while (reader_has_more(&names))
        add_key(out, reader_sized8(&names), &names);
    return reader_finish(&pairs) && reader_finish(&names) && out->count > 0;
}

static enum hr_status judge_key(enum resource_scope scope, struct bytes key, bool is_reset)
{
    unsigned flags = resource_option_flags(scope, key);
    if (!is_known(scope, key))
        return HR_UNKNOWN_OPTION;
    if ((flags & OPTION_READ_ONLY) != 0)
        return HR_READ_ONLY_OPTION;
    if ((flags & OPTION_UPDATABLE) == 0)
        return HR_OPTION_NOT_UPDATABLE;
    return is_reset && (flags & OPTION_RESETTABLE) == 0 ? HR_OPTION_NOT_RESETTABLE : HR_OK;
}

/* With several faults, Iggy's clients expect the one that comes first here. */
static enum hr_status check_keys(enum resource_scope scope, const struct keys *keys,
                                 struct hr_error *err)
{
    static const struct {
        enum hr_status status;
        const char *complaint;
    } faults[] = {
        {HR_UNKNOWN_OPTION, "is unknown"},
        {HR_READ_ONLY_OPTION, "is the server's to set"},
        {HR_OPTION_NOT_UPDATABLE, "is fixed at the creation"},
        {HR_OPTION_NOT_RESETTABLE, "has no default to go back to"},
    };
    for (size_t fault = 0; fault < ARRAY_LENGTH(faults); fault++)
        for (size_t i = 0; i < keys->count; i++)
            if (judge_key(scope, keys->items[i], i >= keys->set_count) == faults[fault].status)
                return error_set(err, faults[fault].status, "the option '%.*s' %s",
                                 BYTES_TEXT(keys->items[i]), faults[fault].complaint);
    return HR_OK;
}

static unsigned status_of(struct bytes text)
{
    if (text_is_word(text, "active"))
        return HR_USER_ACTIVE;
    return text_is_word(text, "inactive") ? HR_USER_INACTIVE : 0;
}

static enum hr_status take_column(const struct column *column, struct value value,
                                  struct resource_patch *out, struct hr_error *err)
{
    bool is_status = column->refusal == HR_INVALID_USER_STATUS;
    if (value.kind != VALUE_STRING ||
        !(is_status ? status_of(value.bytes) != 0 : name_is_valid(value.bytes)))
        return error_set(err, column->refusal, "invalid %s (%s)", column->key, column->meaning);
    if (is_status)
        out->user_status = status_of(value.bytes);
    else
        out->name = value.bytes;
    return HR_OK;
}

enum hr_status resource_patch_read(enum resource_scope scope, struct bytes set, struct bytes resets,
                                   struct resource_patch *out, struct hr_error *err)
{
    *out = (struct resource_patch){0};
    struct keys keys = {0};
    if (!list_keys(set, resets, &keys))
        return error_set(err, HR_INVALID_QUERY,
                         "the update is malformed, empty, or has a key twice");
    enum hr_status status = check_keys(scope, &keys, err);
    for (size_t i = keys.set_count; status == HR_OK && i < keys.count; i++)
        out->topic_resets |= 1U << topic_option_find(keys.items[i]);
    struct reader pairs = reader_of(set);
    for (struct pair pair; status == HR_OK && pairs_next(&pairs, &pair);) {
        const struct column *column = find_column(scope, pair.key.bytes);
        if (column != NULL)
            status = take_column(column, pair.value, out, err);
        else
            pairs_put(&out->topic_options, pair);
    }
    return status == HR_OK && out->topic_options.failed ? error_no_memory(err) : status;
}
