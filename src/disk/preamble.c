#include "disk/preamble.h"

#include "base/checksum.h"

enum { MAGIC_AT = 8, MAGIC_BYTES = 8, VERSION_AT = 16 };

void preamble_store(uint8_t *record, size_t size, const char *magic, uint32_t version,
                    uint64_t seed)
{
    memcpy(record + MAGIC_AT, magic, MAGIC_BYTES);
    store_u32(record + VERSION_AT, version);
    store_u64(record, checksum_seeded(record + MAGIC_AT, size - MAGIC_AT, seed));
}

bool preamble_check(struct bytes record, const char *magic, uint64_t seed, uint32_t *out_version)
{
    const uint8_t *at = record.data;
    if (record.size < PREAMBLE_BYTES || memcmp(at + MAGIC_AT, magic, MAGIC_BYTES) != 0 ||
        load_u64(at) != checksum_seeded(at + MAGIC_AT, record.size - MAGIC_AT, seed))
        return false;
    *out_version = load_u32(at + VERSION_AT);
    return true;
}
