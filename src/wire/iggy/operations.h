/* Iggy numbers every command, but only a read carries that code in its frame. */
#pragma once

#include "wire/iggy/frame.h"

/* IGGY_OP_READ also for a code that is unknown here, which is the server's to judge. */
enum iggy_operation iggy_operation_of_code(uint32_t code);
