#include "support/nearest.h"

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

static const char *without_dashes(const char *name)
{
    return name + strspn(name, "-");
}

static void keep_if_nearer(struct nearest *nearest, const char *name, size_t distance, bool likely)
{
    bool nearer = likely != nearest->likely ? likely : distance < nearest->distance;
    if (nearest->name[0] != '\0' && !nearer)
        return;
    nearest->distance = distance;
    nearest->likely = likely;
    (void)snprintf(nearest->name, sizeof nearest->name, "%s", name);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    size_t distance = edit_distance(nearest->typed, name);
    const char *core = without_dashes(nearest->typed);
    /* Leaving out a whole part, as in "password" for "root.password", is one small mistake. */
    if (strlen(core) >= 3 && strcasestr(name, core) != NULL) {
        keep_if_nearer(nearest, name, MIN(distance, 2), true);
        return;
    }
    /* Any two short names are few edits apart, so allow only one for every three letters. */
    size_t allowed = strnlen(core, NEAREST_NAME_BYTES_MAX) / 3;
    keep_if_nearer(nearest, name, distance, distance <= MAX(allowed, 1));
}

void nearest_offer_synonyms(struct nearest *nearest, const char *name, const char *const *synonyms)
{
    for (; synonyms != NULL && *synonyms != NULL; synonyms++)
        if (strcasecmp(without_dashes(nearest->typed), *synonyms) == 0)
            keep_if_nearer(nearest, name, 0, true);
}

struct nearest_hint nearest_hint(const struct nearest *nearest, const char *before,
                                 const char *after)
{
    struct nearest_hint hint;
    (void)snprintf(hint.text, sizeof hint.text,
                   nearest->likely ? "did you mean %s%s%s?" : "the nearest is %s%s%s; see --help",
                   before, nearest->name, after);
    return hint;
}
