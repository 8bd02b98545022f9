/* A request about several topics or other resources, each of which succeeds or fails alone. Their
 * changes go to the broker one after another. */
#pragma once

#include "broker/change.h"
#include "server/kafka/request.h"

struct errand {
    struct bytes name;
    int8_t resource_type; /* 0 where a call has only topics */
    const void *asked;    /* its item of the request */

    int16_t error;
    struct bytes message;

    size_t position;
    bool is_repeated;
};

struct errands;

/* Completes `change`, or refuses the errand. */
typedef enum hr_status errand_prepare(struct errands *errands, struct errand *errand,
                                      struct hr_error *err);

/* Puts the errand's outcome into the response, as the item `current`. */
typedef void errand_report(struct errands *errands, const struct errand *errand);

struct errands {
    struct kafka_request *request;
    struct errand *items;
    size_t count, current;

    bool is_trial;
    struct broker_change change; /* its place is the current errand's name */

    /* For `change.adjust` to leave a topic's options in. */
    struct topic_options options;

    errand_prepare *prepare;
    errand_report *report;
};

/* The caller fills in the items. Answers the request if it returns NULL. */
struct errands *errands_new(struct kafka_request *request, size_t count);

/* Keeps only the first of the items that name the same resource, and marks it. */
void errands_merge_repeats(struct errands *errands);

/* Answers the request in the end, and at once if its arena has failed. A repeated errand fails. */
void errands_run(struct errands *errands, errand_prepare *prepare, errand_report *report);

/* Sets the errand's message, and its error unless it has one. */
void errand_conclude(struct kafka_request *request, struct errand *errand, enum hr_status status,
                     const struct hr_error *err);

/* For a refusal whose code belongs to no status. Any thread. */
enum hr_status errand_refuse(struct errand *errand, enum kafka_error error, const char *reason,
                             struct hr_error *err);
