/* Finding where to read in each partition.
 *
 * A purge, a new topic of the same name, or a loss of power can give old offsets to new messages.
 * Append times never repeat in that way. So whenever one of those may have happened, the consumer
 * asks for the first message appended after its last one, and goes back if that lies behind it. */
#include <stdlib.h>

#include "client/consumer/internal.h"

enum { QUESTIONS_AT_ONCE_MAX = 64 };

struct place *place_find(const struct hr_consumer *consumer, uint32_t id)
{
    struct map_entry *entry = map_find(&consumer->places, MAP_KEY(id));
    return entry != NULL ? CONTAINER_OF(entry, struct place, entry) : NULL;
}

struct place *place_find_or_add(struct hr_consumer *consumer, uint32_t id)
{
    struct place *place = place_find(consumer, id);
    if (place != NULL)
        return place;
    place = malloc(sizeof *place);
    if (place == NULL)
        return NULL;
    *place = (struct place){.id = id};
    place_set_end(consumer, place);
    list_init(&place->link);
    if (map_add(&consumer->places, &place->entry, MAP_KEY(place->id)))
        return place;
    free(place);
    return NULL;
}

/* Forgets what has been read. */
static void place_move(struct place *place, uint64_t next)
{
    place->next = next;
    place->has_started = true;
    place->has_read = place->is_pinned = false;
    place->last_time_us = place->skip_before_us = 0;
    place->handed_out = place->done = 0;
    place->seeks++;
}

void place_seek(struct hr_consumer *consumer, struct place *place, uint64_t next)
{
    uint64_t due = place->done > place->settled ? MIN(place->done, next) : 0;
    place_move(place, next);
    place->done = due; /* what was processed before it is still to be stored */
    place->is_pinned = true;
    place->settled = 0; /* the stored offset follows it back */
    consumer_look_again(consumer);
}

void place_set_end(const struct hr_consumer *consumer, struct place *place)
{
    const struct hr_cut_location_info *cut = consumer->until_cut;
    place->end = cut != NULL ? location_offset(cut, place->id) : UINT64_MAX;
    place->needs &= ~(unsigned)NEED_END;
    place->needs |= consumer->has_end && cut == NULL ? NEED_END : 0;
}

void places_note_rejoin(struct hr_consumer *consumer)
{
    MAP_EACH (entry, &consumer->places)
        CONTAINER_OF(entry, struct place, entry)->may_have_heir = true;
    consumer->must_sync = consumer->must_verify = true;
}

/* Whether the reply is to be used. */
static bool is_answered(struct hr_consumer *consumer, const struct errand *errand,
                        const struct hr_error *error)
{
    if (error != NULL)
        consumer_fail(consumer, error);
    return error == NULL && errand->seeks == errand->place->seeks;
}

/* The stored offset. */

static enum hr_status decode_stored(struct request *request, struct reader *body,
                                    struct frame *frame, struct hr_error *err)
{
    (void)frame;
    (void)err;
    struct errand *errand = CONTAINER_OF(request, struct errand, request);
    if (reader_has_more(body)) {
        reader_u32(body); /* the partition */
        reader_u64(body); /* its newest offset */
        errand->number = reader_u64(body) + 1;
    }
    return HR_OK;
}

static void take_stored(struct hr_consumer *consumer, struct errand *errand,
                        const struct hr_error *error)
{
    if (!is_answered(consumer, errand, error))
        return;
    struct place *place = errand->place;
    uint64_t stored = errand->number;
    /* Another member has gone further, or the offset that it began at is no more. */
    bool is_news = place->has_started && stored != place->stored && !place->is_pinned &&
                   (stored > place->next || (!place->has_read && place->next == place->stored));
    if (is_news || (!place->has_started && stored > 0 && !consumer->options.ignore_stored))
        place_move(place, stored);
    if (stored != place->stored)
        place->stored = place->settled = stored;
    place->needs &= ~(unsigned)NEED_STORED;
    if (place->may_have_heir && place->done > place->settled)
        consumer->commit_us = 0;
    place->may_have_heir = false;
}

static void ask_stored(struct hr_consumer *consumer, struct place *place)
{
    static const struct request_kind kind = {.action = "get offset",
                                             .operation = IGGY_OP_READ,
                                             .code = IGGY_GET_OFFSET,
                                             .decode = decode_stored,
                                             .finish = errand_finish};
    struct errand *errand = errand_new(consumer, &kind, take_stored, place);
    if (errand == NULL)
        return;
    struct iggy_target target = consumer->target;
    target.partition = place->id;
    iggy_put_target(&errand->request.head, &target);
    errand_submit(errand);
}

/* Probes. They poll under no group's name, and so change nothing. */

static void probe(struct hr_consumer *consumer, struct place *place, enum poll_from from,
                  uint64_t position, errand_conclusion *conclude)
{
    struct iggy_poll_query query = {
        .target = consumer->target, .from = from, .position = position, .count = 1};
    query.target.consumer = (struct consumer){.kind = CONSUMER_SINGLE};
    errand_poll(consumer, place, query, conclude);
}

/* After a probe for the last message, which retention may have removed. */
static uint64_t end_of(const struct hr_polled *polled)
{
    uint64_t newest = polled->answer.newest_offset;
    return polled->answer.count > 0 ? polled->end_offset : newest + (newest > 0);
}

static void take_end(struct hr_consumer *consumer, struct errand *errand,
                     const struct hr_error *error)
{
    if (!is_answered(consumer, errand, error) || !(errand->place->needs & NEED_END))
        return;
    errand->place->end = end_of(errand->polled);
    errand->place->needs &= ~(unsigned)NEED_END;
}

static void start_by_end(struct hr_consumer *consumer, struct errand *errand,
                         const struct hr_error *error)
{
    if (!is_answered(consumer, errand, error))
        return;
    struct place *place = errand->place;
    const struct hr_polled *polled = errand->polled;
    uint64_t end = end_of(polled);
    bool is_at_end = consumer->options.from == HR_FROM_END;
    place_move(place, is_at_end ? end : end - MIN(end, consumer->options.batch_length));
    place->last_time_us = polled->answer.count > 0
                              ? polled->last_time_us
                              : session_facts(consumer->client.session).server_time_us;
    place->needs &= ~(unsigned)NEED_START;
    /* Or a consumer that ends before its first message would begin at a later end next time. */
    if (is_at_end && end > 0)
        commit_note(consumer, place, end, false);
}

/* Without a message that late, it reads on from the newest and skips until there is one. */
static void start_by_time(struct place *place, const struct hr_polled *polled, uint64_t time_us)
{
    bool is_found = polled->answer.count > 0;
    place_move(place, is_found ? polled->first_offset : polled->answer.newest_offset);
    place->skip_before_us = time_us;
    place->last_time_us = is_found ? polled->last_time_us : 0;
}

static void take_time(struct hr_consumer *consumer, struct errand *errand,
                      const struct hr_error *error)
{
    if (!is_answered(consumer, errand, error))
        return;
    start_by_time(errand->place, errand->polled, consumer->options.position);
    errand->place->needs &= ~(unsigned)NEED_START;
}

static void take_verdict(struct hr_consumer *consumer, struct errand *errand,
                         const struct hr_error *error)
{
    if (!is_answered(consumer, errand, error))
        return;
    struct place *place = errand->place;
    const struct hr_polled *polled = errand->polled;
    uint64_t newest = polled->answer.newest_offset;
    bool is_found = polled->answer.count > 0;
    if (is_found ? polled->first_offset < place->next : place->next > newest + 1) {
        uint64_t last_time_us = place->last_time_us;
        start_by_time(place, polled, last_time_us + 1);
        place->last_time_us = last_time_us;
        place->settled = 0; /* an offset of the old log may have been stored in the new one */
    } else if (!is_found && place->next == 1 && newest == 0) {
        /* That is said both of one message and of none, so let the next read tell. */
        place->next = 0;
        place->skip_before_us = place->last_time_us + 1;
    }
    place->needs &= ~(unsigned)NEED_START;
}

static void start_at_cut(struct hr_consumer *consumer, struct place *place)
{
    struct hr_error error;
    if (location_check_retained(consumer->from_cut, place->id, &error) != HR_OK) {
        consumer_fail(consumer, &error);
        return;
    }
    place_move(place, location_offset(consumer->from_cut, place->id));
    place->is_pinned = place->next > 0;
}

/* False if the start needs no question. */
static bool ask_start(struct hr_consumer *consumer, struct place *place)
{
    const struct hr_consumer_options *options = &consumer->options;
    if (place->has_started) {
        if (place->last_time_us != 0)
            probe(consumer, place, POLL_FROM_TIME, place->last_time_us + 1, take_verdict);
        return place->last_time_us != 0;
    }
    /* A partition that was added later has nothing from before the consumer's time. */
    enum hr_poll_from from = place->id < consumer->initial_count ? options->from : HR_FROM_FIRST;
    if (consumer->from_cut != NULL) {
        start_at_cut(consumer, place);
    } else if (from == HR_FROM_TIME) {
        probe(consumer, place, POLL_FROM_TIME, options->position, take_time);
    } else if (from == HR_FROM_LAST || from == HR_FROM_END) {
        probe(consumer, place, POLL_FROM_LAST, 0, start_by_end);
    } else {
        place_move(place, from == HR_FROM_OFFSET ? options->position : 0);
        place->is_pinned = place->next > 0;
    }
    return !place->has_started;
}

static void ask_next(struct hr_consumer *consumer, struct place *place)
{
    if (place->needs & NEED_STORED) {
        ask_stored(consumer, place);
        return;
    }
    if ((place->needs & NEED_START) && ask_start(consumer, place))
        return;
    place->needs &= ~(unsigned)NEED_START;
    if (place->needs & NEED_END)
        probe(consumer, place, POLL_FROM_LAST, 0, take_end);
}

bool places_ask(struct hr_consumer *consumer)
{
    bool has_needs = false;
    for (struct list *link = consumer->assigned.next;
         link != &consumer->assigned && consumer->step_count < QUESTIONS_AT_ONCE_MAX;
         link = link->next) {
        if (place_of(link)->needs != 0)
            ask_next(consumer, place_of(link));
        has_needs |= place_of(link)->needs != 0;
    }
    return has_needs;
}
