#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool array_reserve(void *array, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t grown = MAX(count, *capacity * 2);
    uint8_t *items;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (items == NULL)
        return false;
    memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(array, &items, sizeof items);
    *capacity = grown;
    return true;
}
