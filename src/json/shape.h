/* The form that a JSON value must have. One description checks what arrives and is published as a
 * JSON Schema, so the two cannot differ. Shapes are constant tables. */
#pragma once

#include "json/tree.h"

enum shape_kind {
    SHAPE_BOOL,
    SHAPE_INTEGER, /* never negative */
    SHAPE_REAL,
    SHAPE_TEXT,
    SHAPE_ARRAY,
    SHAPE_MAP,
    SHAPE_OBJECT, /* members that it does not list are ignored, or else null or its item */
    SHAPE_EITHER, /* its members are the choices, each of another type */
};

/* A member that a client may leave out may also be null. */
enum presence { MEMBER_REQUIRED, MEMBER_OPTIONAL, MEMBER_NULLABLE };

struct shape_member {
    const char *name;
    enum presence presence;
    const struct shape *shape;
    const char *about;
};

struct shape {
    enum shape_kind kind;
    const char *name; /* if it is published once and referred to */
    const char *about;
    uint64_t max;                       /* of an integer; 0 for none */
    const char *const *words;           /* all that a text may be; ends with NULL */
    const struct shape *item;           /* of an array, a map or an object */
    const struct shape_member *members; /* ends with a NULL shape */
};

// clang-format off
#define SHAPE_MEMBERS(...) ((const struct shape_member[]){__VA_ARGS__, {0}})
#define SHAPE_OF_OBJECT(title, ...) {SHAPE_OBJECT, title, .members = SHAPE_MEMBERS(__VA_ARGS__)}
#define SHAPE_OF_WORDS(...) {SHAPE_TEXT, .words = (const char *const[]){__VA_ARGS__, NULL}}
#define ARRAY_OF(element) (&(const struct shape){SHAPE_ARRAY, .item = (element)})
#define MAP_OF(element) (&(const struct shape){SHAPE_MAP, .item = (element)})
#define EITHER(a, b) (&(const struct shape){SHAPE_EITHER, .members = SHAPE_MEMBERS({.shape = (a)}, {.shape = (b)})})
#define REQUIRED(key, ...) {.name = (key), .presence = MEMBER_REQUIRED, .shape = __VA_ARGS__}
#define OPTIONAL(key, ...) {.name = (key), .presence = MEMBER_OPTIONAL, .shape = __VA_ARGS__}
#define NULLABLE(key, ...) {.name = (key), .presence = MEMBER_NULLABLE, .shape = __VA_ARGS__}
// clang-format on

#define SHAPE_EACH(member, owner)                                                         \
    for (const struct shape_member *(member) = (owner)->members; (member)->shape != NULL; \
         (member)++)

extern const struct shape shape_bool, shape_u32, shape_u64, shape_real, shape_text, shape_base64;

/* On failure `*field` is the name of the member at fault. */
MUST_USE enum hr_status shape_check(const struct shape *shape, struct json_object *value,
                                    const char **field, struct hr_error *err);

/* Which of the shape's words `text` is, counting from 1; or 0. */
unsigned shape_word_number(const struct shape *shape, struct bytes text);

/* Writes JSON Schemas. Zeroed memory, with `out`, is ready. */
struct schema_writer {
    struct buffer *out;
    const struct shape *named[128]; /* those referred to so far */
    size_t named_count;
};

void schema_put(struct schema_writer *writer, const char *key, const struct shape *shape);

/* The named shapes that were referred to, as the members of OpenAPI's components/schemas. */
void schema_put_named(struct schema_writer *writer);
