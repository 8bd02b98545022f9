#include "model/reference.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

struct reference_text reference_format(struct reference reference)
{
    struct reference_text out;
    if (reference_is_name(reference))
        (void)snprintf(out.text, sizeof out.text, "'%.*s'", BYTES_TEXT(reference.name));
    else
        (void)snprintf(out.text, sizeof out.text, "%" PRIu32, reference.id);
    return out;
}

bool name_is_valid(struct bytes name)
{
    return name.size > 0 && name.size <= NAME_BYTES_MAX && text_is_utf8(name);
}
