#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"

#define SEPARATOR "\n--\n"

static struct arena copies;
static bool is_seed;

static bool execute(struct bytes input)
{
    bool is_accepted = fuzz_run(fuzz_copy(input));
    arena_free(copies.any);
    copies = (struct arena){0};
    return is_accepted;
}

void fuzz_execute(struct bytes input)
{
    execute(input);
}

bool fuzz_execute_seed(const struct seed *seed)
{
    is_seed = !seed->may_be_refused;
    bool is_accepted = execute(buffer_bytes(&seed->input));
    is_seed = false;
    return is_accepted || seed->may_be_refused;
}

bool fuzz_is_seed(void)
{
    return is_seed;
}

void fuzz_fail(const char *file, int line, const char *what, const char *cause)
{
    (void)fprintf(stderr, "%s:%d: failed: %s %s\n", file, line, what, cause);
    abort();
}

struct bytes fuzz_copy(struct bytes bytes)
{
    uint8_t *copy = arena_allocate(&copies, bytes.size);
    require(copy != NULL);
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    return (struct bytes){copy, bytes.size};
}

struct bytes fuzz_part(struct bytes *rest)
{
    struct reader r = reader_of(*rest);
    const uint8_t *end = r.left > 0 ? memmem(r.next, r.left, SEPARATOR, strlen(SEPARATOR)) : NULL;
    struct bytes part = reader_bytes(&r, end != NULL ? (size_t)(end - r.next) : r.left);
    reader_bytes(&r, end != NULL ? strlen(SEPARATOR) : 0);
    *rest = reader_rest(&r);
    return fuzz_copy(part);
}

char *fuzz_text(struct bytes bytes)
{
    char *text = arena_copy(&copies, bytes);
    require(text != NULL);
    return text;
}

uint8_t fuzz_byte(struct bytes *rest)
{
    if (rest->size == 0)
        return 0;
    rest->size--;
    return *rest->data++;
}

struct buffer *seed_add(struct seeds *seeds, unsigned first)
{
    require(seeds->count < SEEDS_MAX);
    struct buffer *input = &seeds->items[seeds->count++].input;
    buffer_put_u8(input, (uint8_t)first);
    return input;
}

struct buffer *seed_add_refused(struct seeds *seeds, unsigned first)
{
    struct buffer *input = seed_add(seeds, first);
    seeds->items[seeds->count - 1].may_be_refused = true;
    return input;
}

void seed_end_part(struct buffer *seed)
{
    buffer_put(seed, SEPARATOR, strlen(SEPARATOR));
}

void seed_put_part(struct buffer *seed, struct bytes part)
{
    buffer_put(seed, part.data, part.size);
    seed_end_part(seed);
}

void seeds_free(struct seeds *seeds)
{
    while (seeds->count > 0)
        buffer_free(&seeds->items[--seeds->count].input);
}

bool fuzz_read_file(const char *path, struct buffer *out)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return false;
    uint8_t chunk[4096];
    while (!feof(file) && !ferror(file))
        buffer_put(out, chunk, fread(chunk, 1, sizeof chunk, file));
    require(!ferror(file) && !out->failed);
    require(fclose(file) == 0);
    return true;
}

bool fuzz_encoded_as(struct buffer *encoded, struct bytes expected)
{
    bool is_same = !encoded->failed && bytes_equal(buffer_bytes(encoded), expected);
    buffer_free(encoded);
    return is_same;
}
