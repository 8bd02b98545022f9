#include <stdlib.h>

#include "client/consumer/internal.h"

struct errand *errand_new(struct hr_consumer *consumer, const struct request_kind *kind,
                          errand_conclusion *conclude, struct place *place)
{
    struct errand *errand = malloc(sizeof *errand);
    if (errand == NULL) {
        struct hr_error error;
        error_format(&error, HR_NO_MEMORY, "out of memory");
        consumer_fail(consumer, &error);
        return NULL;
    }
    *errand = (struct errand){.consumer = consumer,
                              .conclude = conclude,
                              .is_step = true,
                              .place = place,
                              .seeks = place != NULL ? place->seeks : 0,
                              .verifies = !consumer->options.skip_checksums};
    if (kind != NULL)
        request_init(&errand->request, kind);
    return errand;
}

void errand_submit(struct errand *errand)
{
    struct hr_consumer *consumer = errand->consumer;
    list_append(&consumer->errands, &errand->link);
    consumer->step_count += errand->is_step;
    session_submit(consumer->client.session, &errand->request);
}

void errand_finish(struct request *request, const struct hr_error *error)
{
    struct errand *errand = CONTAINER_OF(request, struct errand, request);
    struct hr_consumer *consumer = errand->consumer;
    if (consumer != NULL) {
        pthread_mutex_lock(&consumer->lock);
        list_remove(&errand->link);
        consumer->step_count -= errand->is_step;
        errand->conclude(consumer, errand, error);
        consumer_advance(consumer);
    }
    hr_polled_free(errand->polled);
    buffer_free(&errand->partitions);
    free(errand);
}

static enum hr_status decode_poll(struct request *request, struct reader *body, struct frame *frame,
                                  struct hr_error *err)
{
    struct errand *errand = CONTAINER_OF(request, struct errand, request);
    return polled_decode(body, frame, errand->count, errand->verifies, &errand->polled, err);
}

void errand_poll(struct hr_consumer *consumer, struct place *place, struct iggy_poll_query query,
                 errand_conclusion *conclude)
{
    static const struct request_kind kind = {.action = "poll",
                                             .operation = IGGY_OP_READ,
                                             .code = IGGY_POLL,
                                             .decode = decode_poll,
                                             .finish = errand_finish};
    struct errand *errand = errand_new(consumer, &kind, conclude, place);
    if (errand == NULL)
        return;
    query.target.partition = place->id;
    errand->count = query.count;
    iggy_ask_poll(&errand->request.head, &query);
    errand_submit(errand);
}
