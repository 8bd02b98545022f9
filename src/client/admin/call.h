/* One administrative request, from its arguments to its result. It lives on its caller's stack.
 *
 * The first bad argument fails the call for good and later steps do nothing, so only the last step
 * returns a status. That step must be reached, as it frees the call. */
#pragma once

#include <headrace/admin.h>

#include "client/arguments.h"
#include "client/errors.h"
#include "client/session.h"
#include "wire/iggy/info.h"

struct admin_call {
    struct hr_client *client;
    struct request_kind kind; /* a caller may set its `decode`, which fills in `result` */
    void *result;
    struct buffer body;     /* wiped at the end */
    uint64_t wait_us;       /* that the server may hold it, on top of the timeout */
    bool is_change;         /* though it travels as a read, so it is never repeated */
    bool is_impatient;      /* as in a request */
    enum hr_status missing; /* what an empty reply or Iggy's bare "not found" means, or HR_OK */

    enum hr_status status;
    struct hr_error *err;
    char action[320]; /* "get topic 'shop'/'orders'" */
    bool has_subject;
    struct request request;
    enum iggy_info info;
};

/* First steps. `action` is such as "get topic". */

void admin_read(struct admin_call *call, struct hr_client *client, const char *action,
                uint32_t code, struct hr_error *err);
void admin_change(struct admin_call *call, struct hr_client *client, const char *action,
                  enum iggy_operation operation, struct hr_error *err);

/* Arguments. `kind` is such as "stream". */

/* Unless `valid`, fails the call with HR_INVALID_ARGUMENT. Returns whether the call is sound. */
static inline bool admin_require(struct admin_call *call, bool valid, const char *complaint)
{
    if (call->status == HR_OK && !valid)
        call->status = error_set(call->err, HR_INVALID_ARGUMENT, "%s", complaint);
    return valid && call->status == HR_OK;
}

/* As session_check_feature(). */
void admin_require_feature(struct admin_call *call, enum hr_feature feature, const char *lack);

/* As argument_read_struct(). `out` is zeroed if the call has failed. */
void admin_read_struct(struct admin_call *call, void *out, size_t size, const void *given);

/* Adds to what errors say that the call is about. */
void admin_mention(struct admin_call *call, struct reference subject);
void admin_mention_word(struct admin_call *call, const char *word); /* between two subjects */
void admin_mention_partition(struct admin_call *call, uint32_t partition);

/* These four mention what they put. */
void admin_put_ref(struct admin_call *call, struct hr_ref ref, const char *kind);
void admin_put_topic(struct admin_call *call, struct hr_topic_ref topic);
void admin_put_partition(struct admin_call *call, uint32_t partition);
void admin_put_name(struct admin_call *call, const char *name, const char *kind);

void admin_put_new_name(struct admin_call *call, const char *name, const char *kind);

/* Puts the encoded pairs of `typed`, and those of `extra` whose keys are not among them. */
void admin_put_options(struct admin_call *call, struct bytes typed, const struct hr_pair *extra,
                       size_t extra_count);

/* Last steps, which wait for the server. */

MUST_USE enum hr_status admin_finish(struct admin_call *call);

/* `out_id` may be NULL. */
MUST_USE enum hr_status admin_create(struct admin_call *call, uint32_t *out_id);

/* `out` is the address of a pointer to the struct that `info` names. */
MUST_USE enum hr_status admin_fetch(struct admin_call *call, enum iggy_info info, void *out);

static inline struct admin_call *admin_call_of(struct request *request)
{
    return CONTAINER_OF(request, struct admin_call, request);
}

/* For a `decode`: sets the error that `missing` stands for. */
MUST_USE static inline enum hr_status admin_report_missing(const struct admin_call *call,
                                                           struct hr_error *err)
{
    return error_of_status(err, call->missing);
}
