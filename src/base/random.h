/* Unpredictable bytes from the kernel. Any thread. */
#pragma once

#include <stddef.h>

void random_fill(void *out, size_t size);
