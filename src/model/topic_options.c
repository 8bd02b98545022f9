#include "model/topic_options.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

struct word {
    const char *text;
    uint64_t value;
};

struct rule {
    const char *key;
    const char *meaning;
    enum value_kind kind;
    bool updatable;
    bool zero_is_default;
    bool is_ours;      /* Iggy does not have it, or does not always list it */
    bool is_from_0_10; /* of Iggy */
    uint64_t default_value, min, max, multiple;
    const struct word *words; /* ends with a NULL text */
    bool (*parse)(struct bytes text, uint64_t *out);
};

static const struct word compressions[] = {
    {"none", COMPRESSION_NONE}, {"gzip", COMPRESSION_GZIP}, {0}};
static const struct word durabilities[] = {
    {"replicated", DURABILITY_REPLICATED}, {"persisted", DURABILITY_PERSISTED}, {0}};
static const struct word cleanups[] = {{"delete", CLEANUP_DELETE},
                                       {"compact", CLEANUP_COMPACT},
                                       {"compact,delete", CLEANUP_COMPACT | CLEANUP_DELETE},
                                       {"delete,compact", CLEANUP_COMPACT | CLEANUP_DELETE},
                                       {0}};
static const struct word syncs[] = {
    {"off", KAFKA_SYNC_OFF}, {"on", KAFKA_SYNC_ON}, {"promoted", KAFKA_SYNC_PROMOTED}, {0}};
static const struct word resizes[] = {{"mutable", RESIZE_MUTABLE}, {"fixed", RESIZE_FIXED}, {0}};
static const struct word booleans[] = {{"false", 0}, {"true", 1}, {0}};
static const struct word bounds[] = {{"unlimited", TOPIC_UNLIMITED},
                                     {"none", TOPIC_UNLIMITED},
                                     {"never_expire", TOPIC_UNLIMITED},
                                     {"default", 0},
                                     {"server_default", 0},
                                     {0}};

/* Iggy takes a bare number for microseconds. */
static bool parse_expiry(struct bytes text, uint64_t *out_us)
{
    return units_parse_count(text, out_us) || units_parse_duration(text, out_us);
}

static const struct rule rules[TOPIC_OPTION_COUNT] = {
    [TOPIC_CLEANUP] = {.key = "cleanup_policy",
                       .meaning = "delete (by age and size), compact (by key), or compact,delete",
                       .kind = VALUE_STRING,
                       .updatable = true,
                       .is_ours = true,
                       .default_value = CLEANUP_DELETE,
                       .min = CLEANUP_DELETE,
                       .max = CLEANUP_COMPACT | CLEANUP_DELETE,
                       .words = cleanups},
    [TOPIC_DIRTY_PERCENT] = {.key = "compaction_dirty_percent",
                             .meaning =
                                 "0 to 100: how much of a partition is new before it is compacted",
                             .kind = VALUE_U32,
                             .updatable = true,
                             .is_ours = true,
                             .default_value = 50,
                             .max = 100,
                             .parse = units_parse_count},
    [TOPIC_COMPACTION_MAX_LAG] = {.key = "compaction_max_lag",
                                  .meaning = "how long a new message waits for compaction at most",
                                  .kind = VALUE_U64,
                                  .updatable = true,
                                  .is_ours = true,
                                  .zero_is_default = true,
                                  .default_value = TOPIC_UNLIMITED,
                                  .max = UINT64_MAX,
                                  .words = bounds,
                                  .parse = units_parse_duration},
    [TOPIC_COMPACTION_MIN_LAG] = {.key = "compaction_min_lag",
                                  .meaning = "how long a message is safe from compaction",
                                  .kind = VALUE_U64,
                                  .updatable = true,
                                  .is_ours = true,
                                  .max = UINT64_MAX,
                                  .parse = units_parse_duration},
    [TOPIC_COMPRESSION] = {.key = "compression_algorithm",
                           .meaning = "none or gzip; recorded, and never applied by the server",
                           .kind = VALUE_STRING,
                           .updatable = true,
                           .default_value = COMPRESSION_NONE,
                           .min = COMPRESSION_NONE,
                           .max = COMPRESSION_GZIP,
                           .words = compressions},
    [TOPIC_OFFSET_DURABILITY] = {.key = "consumer_offset_durability",
                                 .meaning = "replicated or persisted, for stored consumer offsets",
                                 .kind = VALUE_STRING,
                                 .default_value = DURABILITY_REPLICATED,
                                 .min = DURABILITY_REPLICATED,
                                 .max = DURABILITY_PERSISTED,
                                 .words = durabilities},
    [TOPIC_DURABILITY] = {.key = "durability",
                          .meaning = "replicated (survives a crash) or persisted (and power loss)",
                          .kind = VALUE_STRING,
                          .default_value = DURABILITY_REPLICATED,
                          .min = DURABILITY_REPLICATED,
                          .max = DURABILITY_PERSISTED,
                          .words = durabilities},
    [TOPIC_KAFKA_BATCH_SIZE] =
        {.key = "kafka_max_batch_size",
         .meaning = "the largest batch that a Kafka client may send; at most 32 MiB",
         .kind = VALUE_U64,
         .updatable = true,
         .is_ours = true,
         .default_value = 32 * MIB,
         .max = 32 * MIB,
         .parse = units_parse_size},
    [TOPIC_KAFKA_NAME] = {.key = "kafka_name",
                          .meaning = "the name for Kafka clients: up to 249 of A-Z a-z 0-9 . _ -",
                          .kind = VALUE_STRING,
                          .updatable = true,
                          .is_ours = true,
                          .max = 1},
    [TOPIC_KAFKA_SYNC] = {.key = "kafka_sync",
                          .meaning = "off, on (only Kafka sync writes to it), or promoted",
                          .kind = VALUE_STRING,
                          .updatable = true,
                          .is_ours = true,
                          .default_value = KAFKA_SYNC_OFF,
                          .min = KAFKA_SYNC_OFF,
                          .max = KAFKA_SYNC_PROMOTED,
                          .words = syncs},
    [TOPIC_MAX_PARTITION_SIZE] =
        {.key = "max_partition_size",
         .meaning = "the size above which a partition's oldest full segments are removed",
         .kind = VALUE_U64,
         .updatable = true,
         .is_ours = true,
         .zero_is_default = true,
         .default_value = TOPIC_UNLIMITED,
         .max = UINT64_MAX,
         .words = bounds,
         .parse = units_parse_size},
    [TOPIC_MAX_SIZE] = {.key = "max_topic_size",
                        .meaning = "the size above which the oldest full segments are removed",
                        .kind = VALUE_U64,
                        .updatable = true,
                        .zero_is_default = true,
                        .default_value = TOPIC_UNLIMITED,
                        .max = UINT64_MAX,
                        .words = bounds,
                        .parse = units_parse_size},
    [TOPIC_EXPIRY] = {.key = "message_expiry",
                      .meaning = "how long a message is kept: microseconds, or such as '7 days'",
                      .kind = VALUE_U64,
                      .updatable = true,
                      .zero_is_default = true,
                      .default_value = TOPIC_UNLIMITED,
                      .max = UINT64_MAX,
                      .words = bounds,
                      .parse = parse_expiry},
    [TOPIC_MESSAGES_TO_SAVE] = {.key = "messages_required_to_save",
                                .meaning = "1 to 16777216; recorded only, as every send is saved",
                                .kind = VALUE_U32,
                                .default_value = 1024,
                                .min = 1,
                                .max = 1 << 24,
                                .parse = units_parse_count},
    [TOPIC_RESIZE_POLICY] = {.key = "partition_resize_policy",
                             .meaning = "mutable, or fixed: no partition is ever added or deleted",
                             .kind = VALUE_STRING,
                             .is_from_0_10 = true,
                             .default_value = RESIZE_MUTABLE,
                             .min = RESIZE_MUTABLE,
                             .max = RESIZE_FIXED,
                             .words = resizes},
    [TOPIC_PREALLOCATE] = {.key = "preallocate_segments",
                           .meaning = "true reserves a segment's disk space when it is begun",
                           .kind = VALUE_BOOL,
                           .max = 1,
                           .words = booleans},
    [TOPIC_REPLICATION] = {.key = "replication_factor",
                           .meaning = "1, as there is one node",
                           .kind = VALUE_U32,
                           .is_ours = true,
                           .default_value = 1,
                           .min = 1,
                           .max = 1,
                           .parse = units_parse_count},
    [TOPIC_SEGMENT_SIZE] = {.key = "segment_size",
                            .meaning = "the size of a log file: 1 MiB to 1 GiB, a multiple of 512",
                            .kind = VALUE_U64,
                            .zero_is_default = true,
                            .default_value = GIB,
                            .min = MIB,
                            .max = GIB,
                            .multiple = 512,
                            .parse = units_parse_size},
    [TOPIC_BYTES_TO_SAVE] = {.key = "size_of_messages_required_to_save",
                             .meaning = "at most 1 GiB; recorded only, as every send is saved",
                             .kind = VALUE_U64,
                             .zero_is_default = true,
                             .default_value = MIB,
                             .max = GIB,
                             .parse = units_parse_size},
    [TOPIC_TOMBSTONE_RETENTION] = {.key = "tombstone_retention",
                                   .meaning =
                                       "how long compaction keeps a message that deletes its key",
                                   .kind = VALUE_U64,
                                   .updatable = true,
                                   .is_ours = true,
                                   .default_value = 86400 * SECOND_US,
                                   .max = UINT64_MAX,
                                   .parse = units_parse_duration},
};

_Static_assert(TOPIC_OPTION_COUNT <= 32, "a set of them is the bits of a u32");

bool kafka_name_is_valid(struct bytes name)
{
    static const char legal[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (name.size == 0 || name.size > KAFKA_NAME_BYTES_MAX ||
        (name.size <= 2 && memcmp(name.data, "..", name.size) == 0))
        return false;
    for (size_t i = 0; i < name.size; i++)
        if (memchr(legal, name.data[i], sizeof legal - 1) == NULL)
            return false;
    return true;
}

uint64_t topic_options_get(const struct topic_options *options, enum topic_option option)
{
    return options->is_set[option] ? options->values[option] : rules[option].default_value;
}

void topic_options_set(struct topic_options *options, enum topic_option option, uint64_t value)
{
    options->is_set[option] = value != 0 || !rules[option].zero_is_default;
    options->values[option] = value;
}

bool topic_options_equal(const struct topic_options *a, const struct topic_options *b)
{
    for (enum topic_option option = 0; option < TOPIC_OPTION_COUNT; option++)
        if (a->is_set[option] != b->is_set[option] ||
            topic_options_get(a, option) != topic_options_get(b, option))
            return false;
    return bytes_equal(a->kafka_name, b->kafka_name);
}

static size_t size_of_kind(uint8_t kind)
{
    switch (kind) {
    case VALUE_BOOL:
    case VALUE_U8:
        return 1;
    case VALUE_U32:
        return 4;
    case VALUE_U64:
        return 8;
    default:
        return 0;
    }
}

static bool parse_text(const struct rule *rule, struct bytes text, uint64_t *out)
{
    for (const struct word *word = rule->words; word != NULL && word->text != NULL; word++) {
        if (text_is_word(text, word->text)) {
            *out = word->value;
            return true;
        }
    }
    return rule->parse != NULL && rule->parse(text, out);
}

static bool parse_value(const struct rule *rule, struct value value, uint64_t *out)
{
    if (rule == &rules[TOPIC_KAFKA_NAME])
        return value.kind == VALUE_STRING && kafka_name_is_valid(value.bytes);
    if (value.kind == VALUE_STRING)
        return parse_text(rule, value.bytes, out);
    /* Some clients send the compression as its code. */
    bool kind_fits =
        value.kind == rule->kind || (value.kind == VALUE_U8 && rule == &rules[TOPIC_COMPRESSION]);
    if (!kind_fits || value.bytes.size != size_of_kind(value.kind))
        return false;
    uint8_t wide[8] = {0};
    memcpy(wide, value.bytes.data, value.bytes.size);
    *out = load_u64(wide);
    return true;
}

static bool in_range(const struct rule *rule, uint64_t value)
{
    if (value == 0 && rule->zero_is_default)
        return true;
    return value >= rule->min && value <= rule->max &&
           (rule->multiple == 0 || value % rule->multiple == 0);
}

bool topic_option_is_updatable(enum topic_option option)
{
    return rules[option].updatable;
}

enum topic_option topic_option_find(struct bytes key)
{
    enum topic_option option = 0;
    while (option < TOPIC_OPTION_COUNT && !bytes_equal_text(key, rules[option].key))
        option++;
    return option;
}

static enum hr_status refuse(const struct rule *rule, struct hr_error *err)
{
    enum hr_status status =
        rule == &rules[TOPIC_REPLICATION] ? HR_INVALID_REPLICATION : HR_INVALID_OPTION;
    return error_set(err, status, "invalid %s (%s)", rule->key, rule->meaning);
}

enum hr_status topic_options_check(const struct topic_options *options, struct hr_error *err)
{
    for (enum topic_option option = 0; option < TOPIC_OPTION_COUNT; option++)
        if (!in_range(&rules[option], topic_options_get(options, option)))
            return refuse(&rules[option], err);
    if (topic_options_get(options, TOPIC_MAX_SIZE) < topic_options_get(options, TOPIC_SEGMENT_SIZE))
        return error_set(err, HR_INVALID_TOPIC_SIZE, "max_topic_size is below segment_size");
    if (topic_options_get(options, TOPIC_COMPACTION_MAX_LAG) <
        topic_options_get(options, TOPIC_COMPACTION_MIN_LAG))
        return error_set(err, HR_INVALID_OPTION, "compaction_max_lag is below compaction_min_lag");
    return HR_OK;
}

enum hr_status topic_options_apply(struct topic_options *options, struct bytes block, bool creating,
                                   struct hr_error *err)
{
    struct topic_options next = *options;
    bool seen[TOPIC_OPTION_COUNT] = {0};
    struct reader r = reader_of(block);
    for (struct pair pair; pairs_next(&r, &pair);) {
        enum topic_option option = topic_option_find(pair.key.bytes);
        if (option == TOPIC_OPTION_COUNT)
            return error_set(err, HR_UNKNOWN_OPTION, "a topic has no option '%.*s'",
                             BYTES_TEXT(pair.key.bytes));
        const struct rule *rule = &rules[option];
        if (!creating && !rule->updatable)
            return error_set(err, HR_UNKNOWN_OPTION, "%s is fixed when a topic is created",
                             rule->key);
        uint64_t value = 0;
        if (!parse_value(rule, pair.value, &value) || !in_range(rule, value))
            return refuse(rule, err);
        if (option == TOPIC_KAFKA_NAME)
            next.kafka_name = pair.value.bytes;
        reader_require(&r, pair.key.kind == VALUE_STRING && !seen[option]);
        seen[option] = true;
        /* "The default" leaves an update's option alone. */
        if (value != 0 || !rule->zero_is_default)
            topic_options_set(&next, option, value);
    }
    if (!reader_finish(&r))
        return error_set(err, HR_MALFORMED, "the options are malformed or repeat a key");
    enum hr_status status = topic_options_check(&next, err);
    if (status == HR_OK)
        *options = next;
    return status;
}

static struct value canonical(const struct rule *rule, uint64_t number, uint8_t storage[8])
{
    if (rule->kind != VALUE_STRING) {
        store_u64(storage, number);
        return (struct value){rule->kind, {storage, size_of_kind(rule->kind)}};
    }
    const struct word *word = rule->words;
    if (word == NULL)
        return (struct value){.kind = VALUE_STRING};
    while (word[1].text != NULL && word->value != number)
        word++;
    return (struct value){VALUE_STRING, bytes_of_text(word->text)};
}

void topic_options_encode(const struct topic_options *options, enum option_choice choice,
                          struct buffer *block)
{
    for (enum topic_option option = 0; option < TOPIC_OPTION_COUNT; option++) {
        bool is_listed = !rules[option].is_ours &&
                         (!rules[option].is_from_0_10 || choice == OPTIONS_LEFT_OF_0_10);
        if (choice == OPTIONS_SET ? !options->is_set[option]
                                  : options->is_set[option] || !is_listed)
            continue;
        uint8_t storage[8];
        struct value key = {VALUE_STRING, bytes_of_text(rules[option].key)};
        struct value value = canonical(&rules[option], topic_options_get(options, option), storage);
        if (option == TOPIC_KAFKA_NAME)
            value.bytes = options->kafka_name;
        pairs_put(block, (struct pair){key, value});
    }
}

void topic_options_describe(enum topic_option option, struct option_description *out)
{
    const struct rule *rule = &rules[option];
    out->key = rule->key;
    out->meaning = rule->meaning;
    out->default_value = canonical(rule, rule->default_value, out->storage);
}

enum hr_status options_refuse_all(struct bytes block, struct hr_error *err)
{
    struct reader r = reader_of(block);
    struct pair pair;
    if (pairs_next(&r, &pair))
        return error_set(err, HR_UNKNOWN_OPTION, "there is no option '%.*s'",
                         BYTES_TEXT(pair.key.bytes));
    return reader_finish(&r) ? HR_OK : error_set(err, HR_MALFORMED, "the options are malformed");
}
