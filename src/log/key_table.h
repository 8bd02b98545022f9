/* The newest offset of each key in a stretch of a log, in bounded memory. A key is known by a
 * 128-bit hash, seeded anew for each table: 96 bits are kept, and the rest choose the slot. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

enum { KEY_SLOT_BYTES = 16 };

struct key_table {
    struct key_slot *slots;
    uint32_t capacity, count;
    uint64_t seed;
    uint64_t first_offset;
};

/* Large enough for that many keys, if `bytes_max` allows. False if out of memory. Zeroed memory is
 * a table that knows no key. */
MUST_USE bool key_table_init(struct key_table *table, uint64_t keys, size_t bytes_max);
void key_table_free(struct key_table *table);

/* Offsets must rise. False once it is full, but never for the first. */
MUST_USE bool key_table_note(struct key_table *table, struct bytes key, uint64_t offset);

bool key_table_has_newer(const struct key_table *table, struct bytes key, uint64_t offset);
