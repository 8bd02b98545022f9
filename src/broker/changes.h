/* Reading the metadata change log, and waiting for it to grow. */
#pragma once

#include "broker/broker.h"
#include "model/change_pages.h"

struct changes_wait {
    /* Set by the caller. */
    struct executor *executor;
    void (*woken)(struct changes_wait *wait); /* runs on `executor` */

    /* The broker's own. */
    struct broker *broker;
    struct list link;
    struct task task;
};

/* Checks the client's right and then the query, and fills in the page. Its entries lie in
 * `storage`, which the caller frees whatever the result.
 *
 * With `wait`, a page that would tell nothing new gives HR_WOULD_BLOCK instead, and `woken` follows
 * once the log has grown. The caller keeps `wait` until then, and may then ask again. */
MUST_USE enum hr_status broker_read_changes(struct broker_client *client,
                                            const struct change_query *query,
                                            struct changes_wait *wait, struct buffer *storage,
                                            struct change_page *out, struct hr_error *err);

/* Ends the wait early. Harmless if it has ended. Any thread. */
void broker_wake_changes(struct changes_wait *wait);

/* For the catalog's watcher. */
void changes_wake_all(struct broker *broker);
