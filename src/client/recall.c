#include <stdlib.h>

#include "client/session.h"
#include "wire/iggy/extensions.h"

static void free_request(struct request *request, const struct hr_error *error)
{
    (void)error;
    free(request);
}

void session_recall(struct request *waiting)
{
    static const struct request_kind kind = {.action = "end a wait",
                                             .operation = IGGY_OP_READ,
                                             .code = EXTENSION_CANCEL,
                                             .finish = free_request};
    struct request *request = waiting->is_unanswered ? malloc(sizeof *request) : NULL;
    if (request == NULL) {
        session_withdraw(waiting);
        return;
    }
    request_init(request, &kind);
    request->may_repeat = false;
    request->is_impatient = true;
    buffer_put_u64(&request->head, waiting->number);
    session_submit(waiting->session, request);
}
