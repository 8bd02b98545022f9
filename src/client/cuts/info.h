/* Decoded cuts as the public struct. Any thread. */
#pragma once

#include <headrace/cuts.h>

#include "model/cuts.h"

/* Whether its numbers fit that struct, which has no negative partitions or offsets. */
bool cut_is_presentable(const struct cut *cut);

/* The result borrows nothing. NULL once the arena has failed. */
struct hr_cut_info *cut_present(const struct cut *cut, struct bytes group, struct arena *arena);
