#include "server/http/context.h"

#include "server/http/shapes.h"
#include "server/iggy_terms.h"

void http_put_context(struct buffer *out, struct seat_context context)
{
    json_begin_object(out, "context");
    json_put_number(out, "incarnation", context.fence.incarnation);
    json_put_number(out, "owner_generation", context.fence.owner_generation);
    json_put_number(out, "metadata_op", context.op);
    json_end_object(out);
}

static struct seat_fence fence_of(struct json_object *context)
{
    if (context == NULL)
        return (struct seat_fence){0};
    return (struct seat_fence){required_incarnation(json_get_number(context, "incarnation")),
                               json_get_number(context, "owner_generation")};
}

enum hr_status http_read_fence(struct http_request *request, struct json_object *fields,
                               struct seat_fence *out)
{
    struct hr_error *err = &request->call.err;
    struct json_object *given = json_get(fields, "context");
    if (!json_object_is_type(given, json_type_string)) {
        *out = fence_of(given);
        return HR_OK;
    }
    struct json_object *context = NULL;
    const char *field = "context";
    enum hr_status status = json_tree_parse(json_text_of(given), &context, err);
    if (status == HR_OK)
        status = shape_check(&http_context, context, &field, err);
    if (status == HR_OK) {
        *out = fence_of(context);
    } else {
        request->field = "context";
        error_prefix(err, "context");
    }
    json_tree_free(context);
    return status;
}
