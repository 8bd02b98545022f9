#include "base/checksum.h"

#include <xxhash.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* redirects the XXH3 names below */
#endif

#include "base/random.h"

static uint64_t table_seed; /* written once, before main() */

__attribute__((constructor)) static void initialise(void)
{
    random_fill(&table_seed, sizeof table_seed);
    /* The library picks its implementation on the first long input, with no lock. */
    static const uint8_t long_input[1024];
    table_seed ^= checksum(long_input, sizeof long_input);
}

uint64_t checksum(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

uint64_t checksum_seeded(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

struct u128 checksum_wide(const void *data, size_t size, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, seed);
    return (struct u128){hash.low64, hash.high64};
}

uint32_t checksum_of_key(const void *data, size_t size)
{
    return XXH32(data, size, 0);
}

unsigned checksum_for_table(const void *data, size_t size)
{
    return (unsigned)checksum_seeded(data, size, table_seed);
}
