#include "broker/retention.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "broker/internal.h"

/* One topic's limits, and its run of the pass's partitions. */
struct policy {
    uint64_t expiry_us, bytes_max, partition_bytes_max;
    size_t first, count;
};

struct pass {
    struct partition_list partitions;
    struct policy *policies;
    size_t policy_count, policy_capacity;
};

static bool collect(struct pass *pass, const struct catalog_state *state)
{
    for (const struct topic *topic = NULL; (topic = state_next_topic_anywhere(state, topic));) {
        if (!topic_options_cleans_by(&topic->options, CLEANUP_DELETE))
            continue;
        struct policy policy = {topic_options_get(&topic->options, TOPIC_EXPIRY),
                                topic_options_get(&topic->options, TOPIC_MAX_SIZE),
                                topic_options_get(&topic->options, TOPIC_MAX_PARTITION_SIZE),
                                pass->partitions.count, 0};
        if (!partition_list_add(&pass->partitions, topic) ||
            !array_reserve(&pass->policies, &pass->policy_capacity, pass->policy_count + 1,
                           sizeof policy))
            return false;
        policy.count = pass->partitions.count - policy.first;
        pass->policies[pass->policy_count++] = policy;
    }
    return true;
}

static enum hr_status trim_up_to_pin(struct log *log, uint64_t offset, struct hr_error *err)
{
    return log_trim(log, MIN(offset, log_state(log).pin), err);
}

static void report(const struct broker *broker, enum hr_status status, const struct hr_error *err)
{
    if (status != HR_OK && status != HR_PARTITION_NOT_FOUND && status != HR_AGAINST_POLICY)
        logger_warn(broker->config.logger, "retention: %s", err->message);
}

static void expire(const struct broker *broker, struct log *log, uint64_t expiry_us)
{
    uint64_t now_us = clock_wall_us();
    struct log_state state = log_state(log);
    if (expiry_us >= now_us || state.start == state.committed)
        return;
    struct hr_error err;
    uint64_t first_kept = 0;
    enum hr_status status =
        log_find(log, (struct seek){SEEK_APPEND_TIME, now_us - expiry_us}, &first_kept, &err);
    if (status == HR_OK)
        status = trim_up_to_pin(log, first_kept, &err);
    report(broker, status, &err);
}

struct candidate {
    struct segment_summary segment;
    size_t partition;
};

static int compare_age(const void *left, const void *right)
{
    const struct segment_summary *a = &((const struct candidate *)left)->segment;
    const struct segment_summary *b = &((const struct candidate *)right)->segment;
    if (a->append_time_us != b->append_time_us)
        return a->append_time_us < b->append_time_us ? -1 : 1;
    return (a->end_offset > b->end_offset) - (a->end_offset < b->end_offset);
}

/* The topic's oldest full segments go first, whichever partitions they are in. */
static void shrink(const struct broker *broker, struct partition **partitions, size_t count,
                   uint64_t bytes_max)
{
    uint64_t bytes = 0;
    size_t capacity = 0;
    for (size_t i = 0; i < count; i++) {
        struct log_state state = log_state(partitions[i]->log);
        bytes += state.bytes;
        capacity += state.segments;
    }
    if (bytes <= bytes_max)
        return;
    struct candidate *candidates = calloc(capacity + 1, sizeof *candidates);
    uint64_t *starts = calloc(count + 1, sizeof *starts);
    size_t found = 0;
    for (size_t i = 0; candidates != NULL && starts != NULL && i < count; i++)
        for (size_t index = 0; found < capacity && log_full_segment(partitions[i]->log, index++,
                                                                    &candidates[found].segment);)
            candidates[found++].partition = i;
    if (found > 0)
        qsort(candidates, found, sizeof *candidates, compare_age);
    for (size_t i = 0; i < found && bytes > bytes_max; i++) {
        starts[candidates[i].partition] = candidates[i].segment.end_offset;
        bytes -= MIN(bytes, candidates[i].segment.bytes);
    }
    for (size_t i = 0; found > 0 && i < count && !broker->stopping; i++) {
        struct hr_error err;
        report(broker, trim_up_to_pin(partitions[i]->log, starts[i], &err), &err);
    }
    free(starts);
    free(candidates);
}

void retention_run(struct broker *broker)
{
    struct pass pass = {0};
    if (!collect(&pass, catalog_read_begin(broker->catalog)))
        logger_warn(broker->config.logger, "retention: out of memory; some topics are left out");
    catalog_read_end(broker->catalog);
    for (size_t i = 0; i < pass.policy_count && !broker->stopping; i++) {
        const struct policy *policy = &pass.policies[i];
        if (policy->count == 0)
            continue;
        struct partition **partitions = pass.partitions.items + policy->first;
        for (size_t p = 0; p < policy->count && !broker->stopping; p++) {
            expire(broker, partitions[p]->log, policy->expiry_us);
            shrink(broker, partitions + p, 1, policy->partition_bytes_max);
        }
        if (policy->bytes_max != TOPIC_UNLIMITED)
            shrink(broker, partitions, policy->count, policy->bytes_max);
    }
    partition_list_free(&pass.partitions);
    free(pass.policies);
}
