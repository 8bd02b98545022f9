#include "cli/assignments.h"

#include <stdlib.h>

#include "command/document.h"

static struct hr_pair split(const char *text)
{
    size_t size = strcspn(text, "=");
    return (struct hr_pair){{HR_VALUE_STRING, text, size},
                            hr_text(text + size + (text[size] == '='))};
}

static bool fits(struct hr_value value)
{
    return value.size >= 1 && value.size <= UINT8_MAX;
}

enum hr_status assignments_check(const struct settings_list *list, const char *flag,
                                 struct hr_error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        struct hr_pair pair = split(list->items[i]);
        if (!fits(pair.key) || !fits(pair.value))
            return error_set(err, HR_INVALID_ARGUMENT,
                             "%s: expected KEY=VALUE, each of 1 to 255 bytes, not \"%.64s\"", flag,
                             list->items[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strncmp(list->items[earlier], list->items[i], pair.key.size + 1) == 0)
                return error_set(err, HR_INVALID_ARGUMENT, "%s: \"%.*s\" is given twice", flag,
                                 (int)pair.key.size, list->items[i]);
    }
    return HR_OK;
}

struct hr_pair *assignments_split(const struct settings_list *list)
{
    struct hr_pair *pairs = document_checked(calloc(MAX(list->count, 1U), sizeof *pairs));
    for (size_t i = 0; i < list->count; i++)
        pairs[i] = split(list->items[i]);
    return pairs;
}
