/* The metadata change log in Iggy's JSON. */
#pragma once

#include "model/change_pages.h"
#include "json/shape.h"

extern const struct shape shape_change_page;

/* One flat object each. Only the envelope, the codes and `encoded_body` are read, so a caller need
 * not have decoded the body. One of an unknown kind or group has its codes, and its body in base64.
 * False, with nothing written, if the body is malformed. */
MUST_USE bool json_put_change_record(struct buffer *out, const struct change *record);
MUST_USE bool json_put_change_item(struct buffer *out, const struct change *item);

/* False, with nothing written, if an entry is malformed. */
MUST_USE bool json_put_change_page(struct buffer *out, const struct change_page *page);
