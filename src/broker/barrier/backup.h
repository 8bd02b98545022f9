/* Handing out the server, or one barrier group, as of a new cut. Only root may.
 *
 * A client has one backup at a time. Until it ends it, or goes, nothing is removed from those logs.
 * docs/protocol-extensions.md gives the layout of what is read. */
#pragma once

#include "base/output.h"
#include "broker/broker.h"

enum { BACKUP_DESCRIPTION = 0 }; /* in place of a log's id */

struct broker_backup {
    struct broker_call call;
    struct bytes group; /* to begin with; empty for everything */

    uint64_t log_id;
    uint64_t position; /* a log's offset, or a byte of the description; a read moves it on */
    struct output *out;
};

/* Fails unless the cut is complete. Leaves the description's size in `position`. */
void broker_begin_backup(struct broker_backup *request);

/* Adds some megabytes to `out`: of a log, whole batches as they are stored, and verified. */
void broker_read_backup(struct broker_backup *request);

/* None of its calls may be under way. Harmless if it has no backup. */
void broker_end_backup(struct broker_client *client);
