/* uthash, seeded and never exiting. After an add, `item->hh.tbl == NULL` means out of memory. */
#pragma once

#include "base/checksum.h"

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = checksum_for_table(key, size))

#include <uthash.h>
