#include "support/nearest.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/compiler.h"

static bool same(const char *a, const char *b)
{
    return strncasecmp(a, b, 1) == 0;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that make `a` into `b`. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_size = strnlen(a, NEAREST_NAME_BYTES_MAX);
    size_t b_size = strnlen(b, NEAREST_NAME_BYTES_MAX);
    uint8_t edits[NEAREST_NAME_BYTES_MAX + 1][NEAREST_NAME_BYTES_MAX + 1] = {0};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + !same(&a[i - 1], &b[j - 1]));
            if (i > 1 && j > 1 && same(&a[i - 1], &b[j - 2]) && same(&a[i - 2], &b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a_size][b_size];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    size_t distance = edit_distance(nearest->typed, name);
    /* Leaving out a whole part, as in "password" for "root.password", is one small mistake. */
    const char *core = nearest->typed + strspn(nearest->typed, "-");
    if (strlen(core) >= 3 && strcasestr(name, core) != NULL)
        distance = MIN(distance, 2);
    if (nearest->name[0] != '\0' && distance >= nearest->distance)
        return;
    nearest->distance = distance;
    (void)snprintf(nearest->name, sizeof nearest->name, "%s", name);
}
