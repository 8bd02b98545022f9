/* Storing a consumer's offsets. A place has one store under way at most, so none overtakes another.
 */
#include <headrace/admin.h>

#include "base/clock.h"
#include "client/arguments.h"
#include "client/consumer/internal.h"

static const struct request_kind store_kind = {
    .action = "store offset", .operation = IGGY_OP_STORE_OFFSET, .finish = errand_finish};

static void ask_store(const struct hr_consumer *consumer, uint32_t partition, uint64_t next,
                      struct request *request)
{
    struct iggy_target target = consumer->target;
    target.partition = partition;
    iggy_put_target(&request->head, &target);
    buffer_put_u64(&request->head, next - 1);
    buffer_put_u8(&request->head, 1); /* a quorum must have it */
    request->may_repeat = true;
}

static bool is_automatic(const struct hr_consumer *consumer)
{
    return consumer->has_offsets && consumer->options.commit != HR_COMMIT_MANUAL;
}

/* Iggy's own server has only its general code for this. */
static bool says_not_owned(const struct hr_consumer *consumer, enum hr_status status)
{
    return consumer->is_in_group && (status == HR_PARTITION_NOT_OWNED || status == HR_NOT_FOUND);
}

static void commit_by(struct hr_consumer *consumer, uint64_t due_us)
{
    if (due_us >= consumer->commit_us)
        return;
    consumer->commit_us = due_us;
    consumer_wake(consumer);
}

void commit_note(struct hr_consumer *consumer, struct place *place, uint64_t next, bool at_once)
{
    const struct hr_consumer_options *options = &consumer->options;
    if (!is_automatic(consumer))
        return;
    place->done = next;
    if (at_once ||
        (options->commit_every != 0 && ++consumer->done_count % options->commit_every == 0))
        commit_by(consumer, 0);
    else if (consumer->commit_us == UINT64_MAX && options->commit_interval_us != HR_UNLIMITED)
        commit_by(consumer, clock_after(clock_steady_us(), options->commit_interval_us));
}

/* `seeks` is the place's from when the store began. */
static void end_store(struct hr_consumer *consumer, struct place *place, uint64_t seeks)
{
    if (seeks != place->seeks)
        place->settled = 0;
    place->is_storing = false;
    if (place->is_overdue)
        commit_by(consumer, 0);
    place->is_overdue = false;
    pthread_cond_broadcast(&consumer->changed);
}

/* In the background. */

static void after_store(struct hr_consumer *consumer, struct errand *errand,
                        const struct hr_error *error)
{
    struct place *place = errand->place;
    if (error == NULL)
        place->stored = place->settled = errand->number;
    end_store(consumer, place, errand->seeks);
    if (error == NULL)
        return;
    bool is_lost = says_not_owned(consumer, error->status) || error->status == HR_INVALID_OFFSET ||
                   error->status == HR_NOT_FOUND || error->status == HR_GROUP_NOT_FOUND;
    bool is_away = error->status == HR_NOT_CONNECTED || error->status == HR_DISCONNECTED ||
                   error->status == HR_TIMEOUT;
    /* Reading reports those. Once it has caught up with them, the offset is stored or forgotten. */
    if (is_lost && (list_is_empty(&place->link) || error->status == HR_INVALID_OFFSET))
        place->done = 0;
    else if (!is_lost && !is_away && consumer->error.status == HR_OK)
        consumer_fail(consumer, error);
    if (place->done > place->settled)
        commit_by(consumer, clock_after(clock_steady_us(), consumer->options.retry_interval_us));
}

void commit_advance(struct hr_consumer *consumer, uint64_t now_us)
{
    if (now_us < consumer->commit_us)
        return;
    consumer->commit_us = UINT64_MAX;
    MAP_EACH (entry, &consumer->places) {
        struct place *place = CONTAINER_OF(entry, struct place, entry);
        /* One that is being taken away will not be asked about, and its heir is waiting. */
        bool is_held_back = place->may_have_heir && !list_is_empty(&place->link);
        if (place->done <= place->settled || is_held_back)
            continue;
        place->is_overdue = place->is_storing;
        struct errand *errand =
            place->is_storing ? NULL : errand_new(consumer, &store_kind, after_store, place);
        if (errand == NULL)
            continue;
        place->is_storing = true;
        errand->is_step = false;
        errand->number = place->done;
        ask_store(consumer, place->id, place->done, &errand->request);
        errand_submit(errand);
    }
}

/* On a caller's thread. */

static enum hr_status call_store(struct hr_consumer *consumer, uint32_t partition, uint64_t next,
                                 struct hr_error *err)
{
    if (next == 0) {
        struct hr_consumer_ref own = {consumer->own_ref, consumer->is_in_group};
        enum hr_status status =
            hr_offset_delete(&consumer->client, consumer->topic_ref, own, partition, err);
        return status == HR_OFFSET_NOT_FOUND ? HR_OK : status;
    }
    struct request request;
    request_init(&request, &store_kind);
    ask_store(consumer, partition, next, &request);
    return session_call(consumer->client.session, &request, err);
}

/* The next three need the lock, and let go of it meanwhile. */

/* The membership may have gone with a connection, and nothing has been read since to renew it. */
static bool rejoin(struct hr_consumer *consumer)
{
    if (consumer->options.no_join)
        return false;
    places_note_rejoin(consumer);
    pthread_mutex_unlock(&consumer->lock);
    enum hr_status status =
        hr_group_join(&consumer->client, consumer->topic_ref, consumer->own_ref, NULL);
    pthread_mutex_lock(&consumer->lock);
    return status == HR_OK;
}

/* If it `yields`, it stores nothing where another member has gone further in the meantime. */
static enum hr_status try_store(struct hr_consumer *consumer, struct place *place, uint64_t next,
                                bool yields, struct hr_error *err)
{
    bool looks_first = yields && place->may_have_heir;
    uint64_t own = MAX(place->next, place->stored);
    pthread_mutex_unlock(&consumer->lock);
    uint64_t found = 0;
    enum hr_status status = HR_OFFSET_NOT_FOUND;
    if (looks_first)
        status = hr_offset_get(&consumer->client, consumer->topic_ref,
                               (struct hr_consumer_ref){consumer->own_ref, true}, place->id, &found,
                               err);
    bool stores = status == HR_OK ? found < own : status == HR_OFFSET_NOT_FOUND;
    if (stores)
        status = call_store(consumer, place->id, next, err);
    pthread_mutex_lock(&consumer->lock);
    if (status == HR_OK)
        place->settled = next;
    if (status == HR_OK && stores) {
        place->stored = next;
        place->may_have_heir = false;
    }
    return status;
}

/* The place must not be storing. */
static enum hr_status store_and_wait(struct hr_consumer *consumer, struct place *place,
                                     uint64_t next, bool yields, struct hr_error *err)
{
    uint64_t seeks = place->seeks;
    place->is_storing = true;
    enum hr_status status = try_store(consumer, place, next, yields, err);
    if (says_not_owned(consumer, status) && rejoin(consumer))
        status = try_store(consumer, place, next, yields, err);
    end_store(consumer, place, seeks);
    return status;
}

static void wait_for_store(struct hr_consumer *consumer, const struct place *place)
{
    while (place->is_storing)
        pthread_cond_wait(&consumer->changed, &consumer->lock);
}

/* Keeps the first failure. False if the server is away, as each further store would wait for it. */
static bool goes_on_after(enum hr_status status, const struct hr_error *cause,
                          enum hr_status *result, struct hr_error *err)
{
    if (*result == HR_OK && status != HR_OK) {
        *result = status;
        if (err != NULL)
            *err = *cause;
    }
    return status != HR_NOT_CONNECTED && status != HR_TIMEOUT;
}

enum hr_status commit_all(struct hr_consumer *consumer, bool handed_out, struct hr_error *err)
{
    enum hr_status result = HR_OK;
    pthread_mutex_lock(&consumer->lock);
    /* Places are only ever added, at the end, so this walk survives letting go of the lock. */
    MAP_EACH (entry, &consumer->places) {
        struct place *place = CONTAINER_OF(entry, struct place, entry);
        wait_for_store(consumer, place);
        uint64_t next = handed_out ? place->handed_out : place->done;
        /* What was stored ahead of the caller is taken back, even from an heir, or it is lost. */
        bool is_ahead = place->done > place->handed_out && place->handed_out > 0;
        if (is_ahead)
            next = place->done = place->handed_out;
        if (next <= place->settled && !(is_ahead && place->stored <= place->next))
            continue;
        struct hr_error cause;
        enum hr_status status = store_and_wait(consumer, place, next, !is_ahead, &cause);
        if (status == HR_INVALID_OFFSET)
            continue; /* its message has been purged */
        if (says_not_owned(consumer, status))
            place->settled = next; /* that is said once, and not by every later commit */
        if (!goes_on_after(status, &cause, &result, err))
            break;
    }
    pthread_mutex_unlock(&consumer->lock);
    return result;
}

enum hr_status commit_location(struct hr_consumer *consumer,
                               const struct hr_cut_location_info *location, struct hr_error *err)
{
    enum hr_status result = HR_OK;
    pthread_mutex_lock(&consumer->lock);
    MAP_EACH (entry, &consumer->places) {
        struct place *place = CONTAINER_OF(entry, struct place, entry);
        wait_for_store(consumer, place);
        if (list_is_empty(&place->link))
            continue;
        uint64_t next = location_offset(location, place->id);
        place->done = MIN(place->done, next); /* or the next commit would undo it */
        struct hr_error cause;
        enum hr_status status = store_and_wait(consumer, place, next, false, &cause);
        if (!goes_on_after(status, &cause, &result, err))
            break;
    }
    pthread_mutex_unlock(&consumer->lock);
    return result;
}

enum hr_status commit_check(const struct hr_consumer *consumer, struct hr_error *err)
{
    if (consumer == NULL)
        return error_null_argument(err);
    if (!consumer->has_offsets)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "a consumer without a name or a group has no offsets to store");
    return runtime_check_may_wait(session_runtime(consumer->client.session), err);
}

enum hr_status hr_consumer_commit(struct hr_consumer *consumer, struct hr_error *err)
{
    enum hr_status status = commit_check(consumer, err);
    return status == HR_OK ? commit_all(consumer, true, err) : status;
}

enum hr_status hr_consumer_store(struct hr_consumer *consumer, uint32_t partition, uint64_t offset,
                                 struct hr_error *err)
{
    enum hr_status status = commit_check(consumer, err);
    if (status != HR_OK)
        return status;
    if (offset == UINT64_MAX)
        return error_set(err, HR_INVALID_OFFSET, "no message has this offset");
    struct hr_error cause; /* a first attempt may fail although the call succeeds */
    pthread_mutex_lock(&consumer->lock);
    struct place *place = place_find_or_add(consumer, partition);
    if (place != NULL) {
        wait_for_store(consumer, place);
        place->done = MIN(place->done, offset + 1); /* or the next commit would undo it */
        status = store_and_wait(consumer, place, offset + 1, false, &cause);
    }
    pthread_mutex_unlock(&consumer->lock);
    if (status != HR_OK && err != NULL)
        *err = cause;
    return place != NULL ? status : error_no_memory(err);
}
