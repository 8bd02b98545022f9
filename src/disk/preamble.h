/* What a file of ours begins with: a checksum of all that follows it, a magic word of 8 letters,
 * and a u32 version. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"

enum { PREAMBLE_BYTES = 20 };

/* Writes it over the start of `record`, whose other bytes are final. */
void preamble_store(uint8_t *record, size_t size, const char *magic, uint32_t version,
                    uint64_t seed);

/* False if the record is short, damaged or of another kind. */
MUST_USE bool preamble_check(struct bytes record, const char *magic, uint64_t seed,
                             uint32_t *out_version);
