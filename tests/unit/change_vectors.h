/* Apache Iggy's vectors for the change log, which lie outside the checkout. */
#pragma once

#include <json.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "rig/check.h"

enum { EXIT_SKIPPED = 77 };

/* If they are missing, says so and returns NULL. The program is then to end with EXIT_SKIPPED. */
static inline struct json_object *change_vectors_load(void)
{
    const char *folder = getenv("HEADRACE_TEST_SHARED");
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/data/metadata_changes.json",
                   folder != NULL ? folder : HEADRACE_CHECKOUT "/../shared");
    struct json_object *loaded = json_object_from_file(path);
    if (loaded == NULL)
        print_message("NOT TESTED: the change log's vectors are missing (%s)\n", path);
    return loaded;
}

/* Lasts until the next call. */
static inline struct bytes hex_of(struct json_object *vector, const char *key)
{
    static uint8_t data[8192];
    const char *hex = json_object_get_string(json_object_object_get(vector, key));
    assert_non_null(hex);
    size_t size = strlen(hex) / 2;
    assert_in_range(size, 1, sizeof data);
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return (struct bytes){data, size};
}
