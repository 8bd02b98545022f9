/* Iggy's error numbers. Only the number travels; each client supplies its own text. */
#pragma once

#include <headrace/status.h>

#include "wire/iggy/frame.h"

/* 0 for HR_OK. Never one of the numbers that make a client resend by itself. */
uint32_t iggy_code_of_status(enum hr_status status);

/* HR_SERVER_ERROR for a number with no closer status. */
enum hr_status iggy_status_of_code(uint32_t code);

enum hr_status iggy_status_of_eviction(uint8_t reason);

/* Iggy 0.10 has numbers of its own for some. */
uint32_t iggy_code_in_dialect(enum hr_status status, enum iggy_dialect dialect);
