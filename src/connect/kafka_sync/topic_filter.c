#include "connect/kafka_sync/topic_filter.h"

#include <fnmatch.h>
#include <stdio.h>

enum { GLOB_BYTES_MAX = 1024, EXPANDED_BYTES_MAX = 1 << 20, BRACES_MAX = 32 };

/* What is wrong with it, or NULL. No topic has a bracket, brace or comma in its name. */
static const char *fault_of(const char *glob)
{
    if (glob[0] == '\0')
        return "it is empty";
    if (strlen(glob) >= GLOB_BYTES_MAX)
        return "it is too long";
    size_t depth = 0, braces = 0;
    for (const char *at = glob; *at != '\0'; at++) {
        if (*at == '[') {
            size_t inside = strcspn(at + 1, "[]{},");
            if (inside == 0 || at[1 + inside] != ']')
                return "a [ needs characters and then a ]";
            at += 1 + inside;
        } else if (*at == '{') {
            depth++;
            braces++;
        } else if (*at == ']' || (*at == '}' && depth-- == 0)) {
            return "it closes what was not opened";
        } else if (*at == ',' && depth == 0) {
            return "alternatives go in braces, as in {a,b}";
        }
    }
    return depth > 0 ? "a { has no }" : braces > BRACES_MAX ? "it has too many braces" : NULL;
}

/* The comma or brace that ends the alternative at `at`. */
static const char *alternative_end(const char *at)
{
    for (size_t depth = 0; depth > 0 || (*at != ',' && *at != '}'); at++)
        depth += *at == '{' ? 1 : *at == '}' ? SIZE_MAX : 0;
    return at;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as BRACES_MAX
static void expand(const char *glob, struct buffer *patterns)
{
    const char *open = strchr(glob, '{');
    if (open == NULL) {
        buffer_put(patterns, glob, strlen(glob) + 1);
        return;
    }
    const char *close = open;
    while (*close != '}')
        close = alternative_end(close + 1);
    for (const char *at = open; at != close && patterns->size <= EXPANDED_BYTES_MAX;) {
        const char *first = at + 1;
        at = alternative_end(first);
        char one[GLOB_BYTES_MAX];
        (void)snprintf(one, sizeof one, "%.*s%.*s%s", (int)(open - glob), glob, (int)(at - first),
                       first, close + 1);
        if (!patterns->failed)
            expand(one, patterns);
    }
}

static enum hr_status add_all(struct buffer *patterns, const char *const *globs,
                              struct hr_error *err)
{
    for (; globs != NULL && *globs != NULL; globs++) {
        const char *fault = fault_of(*globs);
        if (fault == NULL)
            expand(*globs, patterns);
        if (patterns->size > EXPANDED_BYTES_MAX)
            fault = "it has too many alternatives";
        if (fault != NULL)
            return error_set(err, HR_INVALID_ARGUMENT, "the glob '%.200s' is wrong: %s", *globs,
                             fault);
    }
    return patterns->failed ? error_no_memory(err) : HR_OK;
}

enum hr_status topic_filter_init(struct topic_filter *filter, const char *const *include,
                                 const char *const *exclude, struct hr_error *err)
{
    *filter = (struct topic_filter){0};
    enum hr_status status = add_all(&filter->include, include, err);
    return status != HR_OK ? status : add_all(&filter->exclude, exclude, err);
}

void topic_filter_free(struct topic_filter *filter)
{
    buffer_free(&filter->include);
    buffer_free(&filter->exclude);
}

static bool is_internal(const char *name)
{
    return strncmp(name, "__", 2) == 0;
}

static bool matches(const struct buffer *patterns, const char *topic, bool only_internal)
{
    for (size_t at = 0; at < patterns->size;) {
        const char *pattern = (const char *)patterns->data + at;
        if ((!only_internal || is_internal(pattern)) && fnmatch(pattern, topic, 0) == 0)
            return true;
        at += strlen(pattern) + 1;
    }
    return false;
}

bool topic_filter_includes(const struct topic_filter *filter, const char *topic)
{
    return filter->include.size == 0 || matches(&filter->include, topic, false);
}

bool topic_filter_takes(const struct topic_filter *filter, const char *topic)
{
    if (matches(&filter->exclude, topic, false))
        return false;
    return is_internal(topic) ? matches(&filter->include, topic, true)
                              : topic_filter_includes(filter, topic);
}
