#include "cli/keys.h"

#include <stdlib.h>

#include "cli/assignments.h"
#include "command/document.h"

enum { PREFIX_BYTES = sizeof GATEWAY_PREFIX - 1, NAME_BYTES_WITH_KEY = UINT8_MAX - PREFIX_BYTES };

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

enum hr_status key_headers_check(const struct settings_list *given, struct hr_error *err)
{
    for (size_t i = 0; i < given->count; i++) {
        const char *text = given->items[i];
        size_t size = strcspn(text, "=");
        if (begins_with(text, "kafka."))
            return error_set(err, HR_INVALID_ARGUMENT,
                             "--header: the key takes the names that begin with \"kafka.\"; pick "
                             "another than \"%.*s\"",
                             (int)size, text);
        if (size > NAME_BYTES_WITH_KEY)
            return error_set(err, HR_INVALID_ARGUMENT,
                             "--header: with a key, a name has %d bytes at most",
                             NAME_BYTES_WITH_KEY);
    }
    return HR_OK;
}

struct key_headers key_headers_make(const struct settings_list *given)
{
    size_t count = given->count;
    struct key_headers out = {.count = count, .keyed_count = 2 * count + 2};
    out.pairs = document_checked(
        reallocarray(assignments_split(given), out.keyed_count, sizeof *out.pairs));
    out.prefixed_names = document_checked(calloc(count + 1, sizeof *out.prefixed_names));
    for (size_t i = 0; i < count; i++) {
        struct hr_pair pair = out.pairs[i];
        size_t size = MIN(pair.key.size, NAME_BYTES_WITH_KEY); /* if longer, there are no keys */
        memcpy(out.prefixed_names[i], GATEWAY_PREFIX, PREFIX_BYTES);
        memcpy(out.prefixed_names[i] + PREFIX_BYTES, pair.key.data, size);
        out.pairs[count + i] =
            (struct hr_pair){{HR_VALUE_STRING, out.prefixed_names[i], PREFIX_BYTES + size},
                             {HR_VALUE_RAW, pair.value.data, pair.value.size}};
    }
    out.pairs[2 * count] = (struct hr_pair){hr_text(GATEWAY_MARKER), {HR_VALUE_RAW, "\x01", 1}};
    return out;
}

void key_headers_free(struct key_headers *headers)
{
    free(headers->pairs);
    free(headers->prefixed_names);
}

void key_headers_set(struct key_headers *headers, struct bytes key)
{
    headers->pairs[headers->keyed_count - 1] =
        (struct hr_pair){hr_text(GATEWAY_KEY), {HR_VALUE_RAW, key.data, key.size}};
}

struct record key_and_value_of(const struct hr_polled_message *message)
{
    struct iggy_message stored = {.payload = {message->payload, message->payload_size},
                                  .headers = {message->headers.encoded, message->headers.size}};
    struct record record;
    gateway_read(&stored, 0, 0, &record);
    return record;
}
