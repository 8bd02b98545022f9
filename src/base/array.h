/* Growth for plain arrays that their owners index directly. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

/* `array` is the address of the owner's pointer to the first item. Makes room for `count` items;
 * new room is zeroed. On failure nothing changes. */
MUST_USE bool array_reserve(void *array, size_t *capacity, size_t count, size_t item_size);
