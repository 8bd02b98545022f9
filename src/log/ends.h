/* How far each log was durable at the last clean stop. Offsets only rise, so that stays true, and
 * recovery can tell the loss of a log's newest files from a torn tail. Without the note it cannot,
 * and nothing else changes. Thread: the one that opens or closes the store. */
#pragma once

#include "log/log.h"

/* Forgets the note if it is newer than the catalog, whose next logs would be taken for those in it.
 */
MUST_USE enum hr_status ends_check(struct store *store, uint64_t next_log_id, struct hr_error *err);

/* 0 if nothing is known. */
uint64_t ends_find(const struct store *store, uint64_t log_id);

/* After store_stop() has succeeded: add every log to an empty buffer, and then save that, which
 * frees it. A failure leaves the older note. */
void ends_add(struct buffer *rows, struct log *log);
void ends_save(struct store *store, struct buffer *rows);
