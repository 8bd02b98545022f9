/* XXH3-64, with the widest vector instructions that the running processor has. Any thread. */
#pragma once

#include "base/bytes.h"

uint64_t checksum(const void *data, size_t size);
uint64_t checksum_seeded(const void *data, size_t size, uint64_t seed);

/* XXH3-128: wide enough to stand for the data. */
struct u128 checksum_wide(const void *data, size_t size, uint64_t seed);

/* XXH32 with seed 0: the hash that Iggy's clients route keys by. */
uint32_t checksum_of_key(const void *data, size_t size);

/* Seeded anew in each process, so that nobody can choose keys that collide in a table. */
unsigned checksum_for_table(const void *data, size_t size);
