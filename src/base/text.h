/* UTF-8. */
#pragma once

#include "base/bytes.h"

/* Decodes the character at the front of `text` and returns its length, or 0 if it is invalid. */
size_t text_decode(struct bytes text, uint32_t *character);

bool text_is_utf8(struct bytes text);

/* Whether it is `word`, in any letter case. */
bool text_is_word(struct bytes text, const char *word);

/* Takes what comes before the first `separator` off `text`, with the separator, and returns it. */
struct bytes text_cut(struct bytes *text, char separator);

/* Without the spaces and tabs around it. */
struct bytes text_trim(struct bytes text);

/* Whether it could drive a terminal, or break or reorder a line. */
bool text_is_control(uint32_t character);

/* Copies `text` so that it is safe on a terminal and stays on one line: control characters and
 * invalid bytes become \xNN. Cuts what does not fit, terminates `out` and returns its length. */
size_t text_escape(char *out, size_t capacity, struct bytes text);
