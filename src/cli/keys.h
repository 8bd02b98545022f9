/* Iggy's messages have no key: it only picks their partition. So `produce` also keeps it in a
 * header, where `consume` finds it. */
#pragma once

#include <string.h>

#include "base/bytes.h"

#define KEY_HEADER "key"

/* The value of a --key-separator. A tab is hard to type, so "\t" stands for one. */
static inline struct bytes key_separator(const char *text)
{
    return bytes_of_text(strcmp(text, "\\t") == 0 ? "\t" : text);
}
