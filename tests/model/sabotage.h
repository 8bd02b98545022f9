/* Failed allocations, and bugs on purpose, in a program linked as CMakeLists.txt says. Any thread.
 */
#pragma once

#include <stdbool.h>

/* Before SQLite is used, so that its allocations fail along with ours. */
void sabotage_init(void);

/* Lets `skip` allocations pass, and fails the next `count`. */
void sabotage_allocations(unsigned skip, unsigned count);

enum bug { BUG_NONE, BUG_NO_DUPLICATE_CHECK, BUG_NO_PERMISSION_CHECK };

void sabotage_plant(enum bug bug);
