/* The consumer's steps on the runtime's thread: joining, learning its partitions, and reading. */
#include <stdlib.h>

#include "base/clock.h"
#include "client/consumer/internal.h"
#include "wire/iggy/extensions.h"

#define FETCH_WAIT_US (60 * SECOND_US)
#define SYNC_INTERVAL_US SECOND_US /* Iggy's own server announces no change */

/* Passing errors that follow each other this closely are told to the caller after all. */
#define SETBACK_GAP_US SECOND_US
enum { SETBACKS_MAX = 10 };

static bool can_wait(const struct hr_consumer *consumer)
{
    return session_has_feature(consumer->client.session, HR_FEATURE_LONG_POLLING);
}

void consumer_fail(struct hr_consumer *consumer, const struct hr_error *error)
{
    bool lacks_group = error->status == HR_GROUP_NOT_FOUND && !consumer->options.no_create_group &&
                       reference_is_name(consumer->target.consumer.reference);
    bool may_pass = lacks_group || error->status == HR_DISCONNECTED ||
                    error->status == HR_STALE_CLIENT || error->status == HR_NOT_A_MEMBER ||
                    (error->status == HR_PARTITION_NOT_FOUND && !consumer->options.one_partition);
    consumer->must_create |= lacks_group;
    consumer->must_sync = consumer->must_verify = true;
    consumer->has_version = false;
    uint64_t now_us = clock_steady_us();
    if (now_us - consumer->setback_us >= SETBACK_GAP_US)
        consumer->setbacks = 0;
    consumer->setback_us = now_us;
    /* Questions that were asked together fail together, and count once. */
    if (may_pass && (consumer->step_count > 0 || consumer->setbacks++ < SETBACKS_MAX))
        return;
    if (consumer->error.status == HR_OK)
        consumer->error = *error;
    consumer->setbacks = 0;
    consumer->is_wanted = false;
    consumer->resume_us = clock_after(now_us, consumer->options.retry_interval_us);
}

static void fail_because(struct hr_consumer *consumer, enum hr_status status, const char *reason)
{
    struct hr_error error;
    error_format(&error, status, "%s", reason);
    consumer_fail(consumer, &error);
}

/* The group. */

static void ask_group(const struct hr_consumer *consumer, struct buffer *out)
{
    iggy_ask_route(out, consumer->target.stream, consumer->target.topic);
    iggy_put_reference(out, consumer->target.consumer.reference);
}

static void after_create(struct hr_consumer *consumer, struct errand *errand,
                         const struct hr_error *error)
{
    (void)errand;
    consumer->must_create = false;
    if (error != NULL && error->status != HR_GROUP_EXISTS)
        consumer_fail(consumer, error);
}

static void create_group(struct hr_consumer *consumer)
{
    static const struct request_kind kind = {
        .action = "create group", .operation = IGGY_OP_CREATE_GROUP, .finish = errand_finish};
    struct errand *errand = errand_new(consumer, &kind, after_create, NULL);
    if (errand == NULL)
        return;
    iggy_ask_route(&errand->request.head, consumer->target.stream, consumer->target.topic);
    buffer_put_sized8(&errand->request.head, consumer->target.consumer.reference.name);
    errand_submit(errand);
}

static void after_join(struct hr_consumer *consumer, struct errand *errand,
                       const struct hr_error *error)
{
    (void)errand;
    consumer->must_join = error != NULL;
    if (error != NULL)
        consumer_fail(consumer, error);
}

static void join_group(struct hr_consumer *consumer)
{
    static const struct request_kind kind = {
        .action = "join group", .operation = IGGY_OP_JOIN_GROUP, .finish = errand_finish};
    struct errand *errand = errand_new(consumer, &kind, after_join, NULL);
    if (errand == NULL)
        return;
    consumer->has_joined = true;
    places_note_rejoin(consumer);
    ask_group(consumer, &errand->request.head);
    errand_submit(errand);
}

/* Its partitions. */

/* `ids` has a u32 for each, or is NULL for `count` from `first` on. */
static void assign(struct hr_consumer *consumer, const uint8_t *ids, uint32_t first, size_t count)
{
    struct list before;
    list_init(&before);
    list_splice(&before, &consumer->assigned);
    bool is_complete = true;
    for (size_t i = 0; is_complete && i < count; i++) {
        struct place *place =
            place_find_or_add(consumer, ids != NULL ? load_u32(ids + 4 * i) : first + (uint32_t)i);
        is_complete = place != NULL;
        if (place == NULL)
            break;
        if (consumer->must_verify || list_is_empty(&place->link))
            place->needs |= NEED_START | (consumer->has_offsets ? NEED_STORED : 0);
        list_remove(&place->link);
        list_append(&consumer->assigned, &place->link);
    }
    /* The next owner begins once this one has stored its offset. */
    while (list_shift(&before) != NULL)
        consumer->commit_us = 0;
    /* NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): `before` has been emptied */
    consumer->must_sync = consumer->must_verify = false;
    consumer->sync_us = clock_steady_us() + SYNC_INTERVAL_US;
    if (!is_complete)
        fail_because(consumer, HR_NO_MEMORY, "out of memory");
    /* NOLINTEND(clang-analyzer-core.StackAddressEscape) */
}

static void assign_by_count(struct hr_consumer *consumer)
{
    const struct hr_consumer_options *options = &consumer->options;
    if (options->one_partition && options->partition >= consumer->partition_count)
        fail_because(consumer, HR_PARTITION_NOT_FOUND, "the topic has no such partition");
    else
        assign(consumer, NULL, options->partition,
               options->one_partition ? 1 : consumer->partition_count);
}

static void note_count(struct hr_consumer *consumer, uint32_t count)
{
    consumer->partition_count = count;
    consumer->initial_count = MIN(consumer->initial_count, count);
}

static void after_counting(struct hr_consumer *consumer, struct errand *errand,
                           const struct hr_error *error)
{
    if (error != NULL) {
        consumer_fail(consumer, error);
        return;
    }
    note_count(consumer, errand->counting.partition_count);
    if (!consumer->is_in_group)
        assign_by_count(consumer);
}

static enum hr_status decode_assignment(struct request *request, struct reader *body,
                                        struct frame *frame, struct hr_error *err)
{
    (void)frame;
    struct errand *errand = CONTAINER_OF(request, struct errand, request);
    errand->is_empty = !reader_has_more(body);
    if (errand->is_empty)
        return HR_OK;
    reader_u64(body); /* the generation */
    uint32_t count = reader_u32(body);
    struct bytes ids = reader_rest(body);
    reader_require(body, count <= IGGY_PARTITIONS_MAX && ids.size == (size_t)4 * count);
    buffer_put(&errand->partitions, ids.data, body->failed ? 0 : ids.size);
    return errand->partitions.failed ? error_no_memory(err) : HR_OK;
}

static void after_sync(struct hr_consumer *consumer, struct errand *errand,
                       const struct hr_error *error)
{
    if (error != NULL) {
        consumer_fail(consumer, error);
    } else if (errand->is_empty && !consumer->options.no_join) {
        consumer->must_join = true;
        fail_because(consumer, HR_NOT_A_MEMBER,
                     "the server does not keep this client in the group");
    } else {
        assign(consumer, errand->partitions.data, 0, errand->partitions.size / 4);
    }
}

static void sync_partitions(struct hr_consumer *consumer)
{
    static const struct request_kind kind = {.action = "sync group",
                                             .operation = IGGY_OP_READ,
                                             .code = IGGY_SYNC_GROUP,
                                             .decode = decode_assignment,
                                             .finish = errand_finish};
    if (!consumer->is_in_group && can_wait(consumer)) {
        assign_by_count(consumer);
        return;
    }
    /* A member counts them once too, to know which partitions come later. */
    bool asks_group = consumer->is_in_group && consumer->initial_count != UINT32_MAX;
    struct errand *errand = asks_group ? errand_new(consumer, &kind, after_sync, NULL)
                                       : errand_new(consumer, NULL, after_counting, NULL);
    if (errand == NULL)
        return;
    if (asks_group)
        ask_group(consumer, &errand->request.head);
    else
        counting_init(&errand->counting, consumer->client.session, false, consumer->target.stream,
                      consumer->target.topic, errand_finish);
    errand_submit(errand);
}

/* Reading. */

static bool is_unfinished(const struct place *place)
{
    return place->next < place->end;
}

static void read_later(struct hr_consumer *consumer, struct place *place)
{
    list_remove(&place->link);
    list_append(&consumer->assigned, &place->link);
}

static void take_messages(struct hr_consumer *consumer, struct errand *errand)
{
    const struct hr_polled *polled = errand->polled;
    struct place *place = place_find(consumer, polled->answer.partition);
    if (place == NULL || list_is_empty(&place->link) || polled->first_offset < place->next) {
        fail_because(consumer, HR_MALFORMED, "the server sent messages that were not asked for");
        return;
    }
    read_later(consumer, place);
    place->next = polled->end_offset;
    place->last_time_us = polled->last_time_us;
    place->has_read = true;
    place->is_pinned = false;
    consumer->polled = errand->polled;
    consumer->polled_place = place;
    consumer->polled_seeks = place->seeks;
    consumer->is_wanted = false;
    consumer->empty_polls = 0;
    errand->polled = NULL;
}

static enum hr_status decode_fetch(struct request *request, struct reader *body,
                                   struct frame *frame, struct hr_error *err)
{
    struct errand *errand = CONTAINER_OF(request, struct errand, request);
    errand->number = reader_u64(body);
    errand->partition_count = reader_u32(body);
    reader_require(body, errand->partition_count <= IGGY_PARTITIONS_MAX);
    return polled_decode(body, frame, errand->count, errand->verifies, &errand->polled, err);
}

static void after_fetch(struct hr_consumer *consumer, struct errand *errand,
                        const struct hr_error *error)
{
    bool is_stale = consumer->is_fetch_stale;
    consumer->fetch = NULL;
    consumer->is_fetch_stale = false;
    if (error != NULL) {
        if (error->status != HR_CANCELLED)
            consumer_fail(consumer, error);
    } else if (!consumer->has_version || errand->number != consumer->version) {
        /* Taken before the questions that follow, so that a change during them is not missed. */
        consumer->version = errand->number;
        consumer->has_version = consumer->must_sync = consumer->must_verify = true;
        note_count(consumer, errand->partition_count);
    } else if (!is_stale) {
        consumer->setbacks = 0;
        if (errand->polled->answer.count > 0)
            take_messages(consumer, errand);
        else
            consumer->is_ended = consumer->has_end;
    }
}

/* What is fetched from beyond the end is never stored, and a handover would wait for that. The
 * reply comes from the first partition that has anything, which is as a rule the first asked for.
 */
static uint32_t fetch_length(const struct hr_consumer *consumer)
{
    uint64_t length = consumer->options.batch_length;
    LIST_EACH (link, &consumer->assigned) {
        const struct place *place = place_of(link);
        if (is_unfinished(place))
            return (uint32_t)MIN(length, place->end - place->next);
    }
    return (uint32_t)length;
}

/* Without a version, it asks for that alone. */
static void fetch(struct hr_consumer *consumer)
{
    static const struct request_kind kind = {.action = "poll",
                                             .operation = IGGY_OP_READ,
                                             .code = EXTENSION_FETCH,
                                             .decode = decode_fetch,
                                             .finish = errand_finish};
    struct errand *errand = errand_new(consumer, &kind, after_fetch, NULL);
    if (errand == NULL)
        return;
    struct request *request = &errand->request;
    uint64_t wait_us = consumer->has_version && !consumer->has_end ? FETCH_WAIT_US : 0;
    errand->count = fetch_length(consumer);
    struct iggy_poll_query query = {
        .target = consumer->target, .from = POLL_FROM_OFFSET, .count = errand->count};
    iggy_ask_fetch(&request->head, &query, consumer->version, wait_us);
    LIST_EACH (link, &consumer->assigned) {
        if (consumer->has_version && is_unfinished(place_of(link))) {
            buffer_put_u32(&request->head, place_of(link)->id);
            buffer_put_u64(&request->head, place_of(link)->next);
        }
    }
    request->may_repeat = false;
    /* A server that goes silent meanwhile fails the heartbeat. */
    request->answer_us = clock_after(session_timeout_us(consumer->client.session), wait_us);
    consumer->fetch = errand;
    errand_submit(errand);
}

static void recall_fetch(struct hr_consumer *consumer)
{
    if (consumer->fetch != NULL)
        session_recall(&consumer->fetch->request);
    consumer->fetch = NULL;
}

static void after_poll(struct hr_consumer *consumer, struct errand *errand,
                       const struct hr_error *error)
{
    struct place *place = errand->place;
    if (error != NULL) {
        consumer_fail(consumer, error);
    } else if (errand->polled->answer.partition == IGGY_PARTITION_NOT_OWNED) {
        fail_because(consumer, HR_NOT_A_MEMBER, "the group's partitions keep moving");
    } else if (errand->seeks == place->seeks && errand->polled->answer.count > 0) {
        consumer->setbacks = 0;
        take_messages(consumer, errand);
    } else if (errand->seeks == place->seeks) {
        consumer->setbacks = 0;
        consumer->empty_polls++;
        bool has_shrunk = place->next > errand->polled->answer.newest_offset + 1;
        consumer->must_verify |= has_shrunk;
        consumer->must_sync |= has_shrunk && place->has_read; /* before it grows back */
        if (consumer->has_end)
            place->end = place->next;
        read_later(consumer, place);
    }
}

/* For Iggy's own server: one partition after another, and a pause when none had anything. */
static void poll_in_turn(struct hr_consumer *consumer, uint64_t now_us)
{
    struct place *first = NULL;
    size_t count = 0;
    LIST_EACH (link, &consumer->assigned)
        if (is_unfinished(place_of(link)) && count++ == 0)
            first = place_of(link);
    if (first == NULL && consumer->has_end) {
        consumer->is_ended = true;
    } else if (first == NULL) {
        consumer->resume_us = consumer->sync_us;
    } else if (consumer->empty_polls >= count && !consumer->has_end) {
        consumer->empty_polls = 0;
        consumer->resume_us = clock_after(now_us, consumer->options.poll_interval_us);
    } else {
        errand_poll(consumer, first,
                    (struct iggy_poll_query){.target = consumer->target,
                                             .from = POLL_FROM_OFFSET,
                                             .position = first->next,
                                             .count = (uint32_t)consumer->options.batch_length},
                    after_poll);
    }
}

/* Takes a step towards reading. False if none is left. */
static bool prepare(struct hr_consumer *consumer)
{
    if (consumer->must_create)
        create_group(consumer);
    else if (consumer->must_join)
        join_group(consumer);
    else if (can_wait(consumer) && !consumer->has_version)
        fetch(consumer);
    else if (consumer->must_sync)
        sync_partitions(consumer);
    else
        return places_ask(consumer);
    return true;
}

static void take_step(struct hr_consumer *consumer, uint64_t now_us)
{
    if (prepare(consumer))
        return;
    if (!consumer->is_started) {
        consumer->is_started = true;
        consumer->is_wanted = false;
        consumer->setbacks = 0;
    } else if (can_wait(consumer)) {
        fetch(consumer);
    } else {
        poll_in_turn(consumer, now_us);
        consumer->must_sync |= now_us >= consumer->sync_us;
    }
}

bool consumer_has_news(const struct hr_consumer *consumer)
{
    return !consumer->is_wanted || consumer->is_ended || consumer->is_closing;
}

void consumer_advance(struct hr_consumer *consumer)
{
    uint64_t now_us = clock_steady_us();
    if (consumer->is_fetch_stale)
        recall_fetch(consumer);
    while (!consumer_has_news(consumer) && consumer->step_count == 0 &&
           now_us >= consumer->resume_us)
        take_step(consumer, now_us);
    if (!consumer->is_closing) {
        commit_advance(consumer, now_us);
        bool is_resting = !consumer_has_news(consumer) && consumer->step_count == 0;
        uint64_t wake_us = MIN(is_resting ? consumer->resume_us : UINT64_MAX, consumer->commit_us);
        if (wake_us != UINT64_MAX)
            timer_start_at(consumer->timer, wake_us);
    }
    hr_ready_callback *on_ready = consumer_has_news(consumer) ? consumer->on_ready : NULL;
    void *context = consumer->ready_context;
    if (on_ready != NULL)
        consumer->on_ready = NULL;
    if (consumer_has_news(consumer))
        pthread_cond_broadcast(&consumer->changed);
    pthread_mutex_unlock(&consumer->lock);
    if (on_ready != NULL)
        on_ready(context);
}

static void on_wake(struct task *task)
{
    struct hr_consumer *consumer = CONTAINER_OF(task, struct hr_consumer, task);
    pthread_mutex_lock(&consumer->lock);
    consumer->is_posted = false;
    consumer_advance(consumer);
}

void consumer_look_again(struct hr_consumer *consumer)
{
    consumer->is_ended = false;
    consumer->is_fetch_stale |= consumer->fetch != NULL;
    consumer_wake(consumer);
}

void consumer_wake(struct hr_consumer *consumer)
{
    if (consumer->is_posted || consumer->is_closing)
        return;
    consumer->is_posted = true;
    runtime_post(session_runtime(consumer->client.session), &consumer->task, on_wake);
}
