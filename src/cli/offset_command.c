/* `headrace offset`. */
#include "cli/commands.h"
#include "cli/kafka_groups.h"
#include "cli/offsets.h"
#include "cli/partitions.h"

struct offset_flags {
    char *group, *consumer, *next;
    struct offset_choice choice;
    struct position position;
};

#define FIELD(name) offsetof(struct offset_flags, name)

/* clang-format off */
#define OWNER_FLAGS \
    {"group", FIELD(group), .type = SETTING_TEXT, .letter = 'g', .value_name = "GROUP", \
     .help = "The offsets of this group: the topic's Iggy group, or else a Kafka group."}, \
    {"consumer", FIELD(consumer), .type = SETTING_TEXT, .value_name = "NAME", \
     .help = "The offsets of this single consumer."}, \
    ONE_PARTITION_FLAG(FIELD(choice.partition)), KAFKA_FLAG(FIELD(choice.kafka))

static const struct setting owner_flags[] = {OWNER_FLAGS};
static const struct setting set_flags[] = {NEXT_FLAG(FIELD(next)), OWNER_FLAGS};
/* clang-format on */

static enum hr_status check_owner(struct call *call, struct hr_error *err)
{
    struct offset_flags *flags = call->flags;
    if (flags->group == NULL && flags->consumer == NULL)
        return error_set(err, HR_INVALID_ARGUMENT, "say whose offsets, with --group or --consumer");
    if (flags->group == NULL && flags->choice.kafka)
        return error_set(err, HR_INVALID_ARGUMENT, "--kafka goes with --group");
    return offsets_parse_owner(call, flags->group, flags->consumer, &flags->choice.owner, err);
}

static enum hr_status check_set(struct call *call, struct hr_error *err)
{
    struct offset_flags *flags = call->flags;
    enum hr_status status = offsets_parse_next(call, flags->next, &flags->position, err);
    return status == HR_OK ? check_owner(call, err) : status;
}

static enum hr_status get(struct call *call, struct hr_error *err)
{
    const struct offset_flags *flags = call->flags;
    return offsets_show(call, &flags->choice, err);
}

static enum hr_status set(struct call *call, struct hr_error *err)
{
    const struct offset_flags *flags = call->flags;
    return offsets_move(call, &flags->choice, &flags->position, err);
}

static enum hr_status destroy(struct call *call, struct hr_error *err)
{
    const struct offset_flags *flags = call->flags;
    return offsets_move(call, &flags->choice, NULL, err);
}

/* clang-format off */
static const struct command verbs[] = {
    {"get", "STREAM/TOPIC", "Show the stored offsets and lag of a group or consumer", get,
     SYNONYMS("list", "describe", "show"), COMMAND_FLAGS(owner_flags, struct offset_flags),
     .check = check_owner, .details = OFFSET_COLUMNS_HELP,
     .examples = "headrace offset get shop/orders --group mailers\n"
                 "headrace offset get shop/orders --consumer audit --partition 0"},
    {"set", "STREAM/TOPIC", "Choose what a group or consumer reads next", set,
     SYNONYMS("store", "seek", "reset", "update"), COMMAND_FLAGS(set_flags, struct offset_flags),
     .check = check_set, .details = NO_MEMBERS_HELP,
     .examples = "headrace offset set shop/orders --group mailers --next earliest\n"
                 "headrace offset set shop/orders --group mailers --next 2h\n"
                 "headrace offset set shop/orders --group mailers --next cut:sales:1\n"
                 "headrace offset set shop/orders --consumer audit --partition 0 --next 2"},
    {"delete", "STREAM/TOPIC", "Forget the stored offsets of a group or consumer", destroy,
     DELETE_SYNONYMS, COMMAND_FLAGS(owner_flags, struct offset_flags), .check = check_owner,
     .details = NO_MEMBERS_HELP,
     .examples = "headrace offset delete shop/orders --consumer audit"},
    {0},
};
/* clang-format on */

const struct command offset_command = {
    "offset", .summary = "See and change how far a consumer has come", .verbs = verbs};
