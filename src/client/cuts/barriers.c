/* The requests about barrier groups and their cuts. */
#include "client/admin/call.h"
#include "client/cuts/info.h"
#include "wire/iggy/client_codec.h"
#include "wire/iggy/extensions.h"

enum { RETAINED_CUTS_BY_DEFAULT = 100 };

struct answer;

/* Reads one item of a reply's list, and may leave what a later release has put at its end. */
typedef void item_reader(struct answer *answer, struct reader *item);

/* What one reply, or a run of them, has given. */
struct answer {
    item_reader *read;
    struct arena arena;
    const void *first;
    void *link; /* the `next` of the last item, which every item begins with */
    uint32_t count;
    struct bytes group;
    int64_t epoch; /* of the last cut */
};

static void append(struct answer *answer, void *item)
{
    answer->count++;
    if (item == NULL)
        return;
    memcpy(answer->link != NULL ? answer->link : (void *)&answer->first, (void *)&item,
           sizeof item);
    answer->link = item;
}

static void read_barrier(struct answer *answer, struct reader *r)
{
    struct arena *arena = &answer->arena;
    struct hr_barrier_info *barrier = arena_allocate(arena, sizeof *barrier);
    if (barrier == NULL)
        return;
    barrier->name = arena_copy(arena, reader_sized8(r));
    barrier->interval_us = reader_u64(r);
    barrier->retained_cuts = reader_u32(r);
    barrier->pin = reader_flag(r);
    barrier->last_epoch = (int64_t)reader_u64(r);
    barrier->last_complete_epoch = (int64_t)reader_u64(r);
    barrier->cut_count = reader_u32(r);
    barrier->topic_count = reader_u32(r);
    const struct hr_barrier_topic_info **link = &barrier->topics;
    for (uint32_t i = 0; i < barrier->topic_count && !r->failed; i++) {
        struct hr_barrier_topic_info *topic = arena_allocate(arena, sizeof *topic);
        if (topic == NULL)
            return;
        topic->stream = arena_copy(arena, reader_sized8(r));
        topic->name = arena_copy(arena, reader_sized8(r));
        topic->kafka_name = arena_copy(arena, reader_sized32(r));
        *link = topic;
        link = &topic->next;
    }
    append(answer, barrier);
}

static void read_cut(struct answer *answer, struct reader *r)
{
    int64_t epoch = (int64_t)reader_u64(r);
    struct arena scratch = {0};
    struct cut cut;
    enum hr_status status = cut_decode(reader_sized32(r), &scratch, &cut, NULL);
    if (status == HR_OK)
        status = cut_decode_details(reader_sized32(r), &scratch, &cut, NULL);
    for (uint32_t i = 0; status == HR_OK && i < cut.topic_count; i++) {
        cut.topics[i].stream = reader_sized8(r);
        cut.topics[i].topic = reader_sized8(r);
    }
    answer->arena.failed |= status == HR_NO_MEMORY;
    /* Epochs that did not rise would keep a list asking for ever. */
    if (status != HR_NO_MEMORY)
        reader_require(r, status == HR_OK && cut_is_presentable(&cut) && epoch > answer->epoch &&
                              epoch < INT64_MAX);
    cut.epoch = answer->epoch = epoch;
    if (status == HR_OK && !r->failed)
        append(answer, cut_present(&cut, answer->group, &answer->arena));
    arena_free(scratch.any);
}

static enum hr_status decode_list(struct request *request, struct reader *body, struct frame *frame,
                                  struct hr_error *err)
{
    (void)frame;
    struct answer *answer = admin_call_of(request)->result;
    for (uint32_t count = reader_u32(body); count > 0 && !body->failed; count--) {
        struct reader item = reader_of(reader_sized32(body));
        answer->read(answer, &item);
        reader_require(body, !item.failed);
    }
    reader_rest(body);
    return answer->arena.failed ? error_no_memory(err) : HR_OK;
}

static enum hr_status decode_one(struct request *request, struct reader *body, struct frame *frame,
                                 struct hr_error *err)
{
    const struct answer *answer = admin_call_of(request)->result;
    enum hr_status status = decode_list(request, body, frame, err);
    reader_require(body, status != HR_OK || answer->count == 1);
    return status;
}

static void begin(struct admin_call *call, struct hr_client *client, const char *action,
                  enum extension_code code, struct answer *answer, struct hr_error *err)
{
    admin_read(call, client, action, code, err);
    call->kind.decode = decode_list;
    call->result = answer;
    admin_require_feature(call, HR_FEATURE_CUTS, "has no cuts");
}

static void put_group(struct admin_call *call, const char *group, struct answer *answer)
{
    admin_put_name(call, group, "barrier group");
    if (call->status == HR_OK && group != NULL)
        answer->group = bytes_of_text(group);
}

/* `out` is the address of the caller's pointer, or NULL. */
static enum hr_status hand_over(enum hr_status status, struct answer *answer, void *out,
                                struct hr_error *err)
{
    if (status == HR_OK && out != NULL)
        return info_hand_over(&answer->arena, answer->first, out, err);
    arena_free(answer->arena.any);
    return status;
}

enum hr_status hr_barrier_define(struct hr_client *client, const char *group,
                                 const struct hr_topic_ref *topics, size_t topic_count,
                                 const struct hr_barrier_options *options,
                                 const struct hr_barrier_info **out, struct hr_error *err)
{
    struct answer answer = {.read = read_barrier};
    struct admin_call call;
    begin(&call, client, "define barrier group", EXTENSION_DEFINE_BARRIER, &answer, err);
    call.is_change = true;
    call.kind.decode = decode_one;
    put_group(&call, group, &answer);
    struct hr_barrier_options chosen;
    admin_read_struct(&call, &chosen, sizeof chosen, options);
    admin_require(&call, topics != NULL || topic_count == 0, "`topics` is NULL");
    admin_require(&call, topic_count <= UINT32_MAX, "there are too many topics");
    buffer_put_u64(&call.body, chosen.interval_us);
    buffer_put_u32(&call.body,
                   chosen.retained_cuts != 0 ? chosen.retained_cuts : RETAINED_CUTS_BY_DEFAULT);
    buffer_put_u8(&call.body, chosen.pin);
    buffer_put_u32(&call.body, (uint32_t)topic_count);
    for (size_t i = 0; call.status == HR_OK && topics != NULL && i < topic_count; i++) {
        struct reference stream;
        struct reference topic;
        call.status = argument_read_topic(topics[i], &stream, &topic, err);
        if (call.status == HR_OK)
            iggy_ask_route(&call.body, stream, topic);
    }
    return hand_over(admin_finish(&call), &answer, (void *)out, err);
}

enum hr_status hr_barrier_delete(struct hr_client *client, const char *group, struct hr_error *err)
{
    struct answer answer = {.read = read_barrier};
    struct admin_call call;
    begin(&call, client, "delete barrier group", EXTENSION_DELETE_BARRIER, &answer, err);
    call.is_change = true;
    put_group(&call, group, &answer);
    return hand_over(admin_finish(&call), &answer, NULL, err);
}

enum hr_status hr_barrier_describe(struct hr_client *client, const char *group,
                                   const struct hr_barrier_info **out, struct hr_error *err)
{
    struct answer answer = {.read = read_barrier};
    struct admin_call call;
    begin(&call, client, group != NULL ? "describe barrier group" : "describe barrier groups",
          EXTENSION_DESCRIBE_BARRIERS, &answer, err);
    if (group != NULL) {
        call.kind.decode = decode_one;
        put_group(&call, group, &answer);
    } else {
        buffer_put_u8(&call.body, 0);
    }
    admin_require(&call, out != NULL, "`out` is NULL");
    return hand_over(admin_finish(&call), &answer, (void *)out, err);
}

enum hr_status hr_barrier_trigger(struct hr_client *client, const char *group,
                                  const struct hr_cut_info **out, struct hr_error *err)
{
    struct answer answer = {.read = read_cut};
    struct admin_call call;
    begin(&call, client, "trigger barrier group", EXTENSION_TRIGGER_BARRIER, &answer, err);
    call.is_change = true;
    call.kind.decode = decode_one;
    put_group(&call, group, &answer);
    admin_require(&call, out != NULL, "`out` is NULL");
    return hand_over(admin_finish(&call), &answer, (void *)out, err);
}

enum hr_status hr_cut_list(struct hr_client *client, const char *group,
                           const struct hr_cut_list_options *options,
                           const struct hr_cut_info **out, struct hr_error *err)
{
    struct answer answer = {.read = read_cut};
    /* The server may end a reply early, so only an empty one says that there is no more. */
    for (;;) {
        struct admin_call call;
        begin(&call, client, "list the cuts of", EXTENSION_LIST_CUTS, &answer, err);
        put_group(&call, group, &answer);
        struct hr_cut_list_options chosen;
        admin_read_struct(&call, &chosen, sizeof chosen, options);
        admin_require(&call, out != NULL, "`out` is NULL");
        uint32_t before = answer.count;
        uint32_t wanted = chosen.count != 0 ? chosen.count : UINT32_MAX;
        buffer_put_u64(&call.body, (uint64_t)MAX(chosen.from_epoch, answer.epoch + 1));
        buffer_put_u32(&call.body, wanted - before);
        buffer_put_u8(&call.body, chosen.with_consumers);
        enum hr_status status = admin_finish(&call);
        if (status != HR_OK || answer.count == before || answer.count >= wanted)
            return hand_over(status, &answer, (void *)out, err);
    }
}

/* The partitions are an array underneath, which the consumer relies on. */
static enum hr_status decode_location(struct request *request, struct reader *body,
                                      struct frame *frame, struct hr_error *err)
{
    (void)frame;
    struct answer *answer = admin_call_of(request)->result;
    int64_t epoch = (int64_t)reader_u64(body);
    uint32_t count = reader_u32(body);
    reader_require(body, epoch > 0 && count <= body->left / 20);
    if (body->failed)
        return HR_OK;
    struct hr_cut_location_info *location = arena_allocate(&answer->arena, sizeof *location);
    struct hr_located_partition_info *partitions =
        count > 0 ? arena_allocate(&answer->arena, count * sizeof *partitions) : NULL;
    for (uint32_t id = 0; partitions != NULL && id < count; id++) {
        struct reader item = reader_of(reader_sized32(body));
        partitions[id].next = id + 1 < count ? &partitions[id + 1] : NULL;
        partitions[id].id = id;
        partitions[id].offset = reader_u64(&item);
        partitions[id].start_offset = reader_u64(&item);
        reader_require(body, !item.failed);
    }
    reader_rest(body);
    if (location == NULL || answer->arena.failed)
        return error_no_memory(err);
    *location = (struct hr_cut_location_info){epoch, count, partitions};
    answer->first = location;
    return HR_OK;
}

enum hr_status hr_cut_locate(struct hr_client *client, struct hr_cut_ref cut,
                             struct hr_topic_ref topic, const struct hr_cut_location_info **out,
                             struct hr_error *err)
{
    struct answer answer = {0};
    struct admin_call call;
    begin(&call, client, "locate a cut of", EXTENSION_LOCATE_CUT, &answer, err);
    call.kind.decode = decode_location;
    put_group(&call, cut.group, &answer);
    admin_require(&call, cut.epoch >= 0, "an epoch cannot be negative");
    admin_require(&call, out != NULL, "`out` is NULL");
    buffer_put_u64(&call.body, (uint64_t)cut.epoch);
    admin_mention_word(&call, "in");
    admin_put_topic(&call, topic);
    return hand_over(admin_finish(&call), &answer, (void *)out, err);
}
