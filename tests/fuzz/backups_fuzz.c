/* The files of a backup, behind right checksums: its manifest, and the catalog's rows, the
 * consumers' offsets and the batches that it names. Those rows are also what the server loads.
 *
 * What loads is stored and loaded again to the same. A manifest names only files of its own kind,
 * and its files account for each log without a gap. */
#include "base/checksum.h"
#include "broker/offset_record.h"
#include "catalog/apply.h"
#include "catalog/dump.h"
#include "fuzz/files.h"
#include "fuzz/samples.h"
#include "fuzz/stage.h"
#include "maintenance/contents.h"
#include "rig/sim_disk.h"
#include "wire/iggy/extensions.h"

enum kind { MANIFEST, CATALOG, OFFSETS, BATCHES, KIND_COUNT };

static void store(const struct manifest *manifest, struct buffer *out)
{
    struct hr_error err;
    struct sim *sim = sim_create();
    require_ok(manifest_store(sim_disk(sim), manifest, &err));
    require_ok(disk_read_file(sim_disk(sim), MANIFEST_NAME, GIB, out, &err));
    sim_free(sim);
}

static bool load(struct bytes file, struct manifest *out)
{
    struct sim *sim = sim_create();
    files_put(sim_disk(sim), MANIFEST_NAME, file);
    enum hr_status status = manifest_load(sim_disk(sim), out, NULL);
    require(status == HR_OK || status == HR_DAMAGED || status == HR_UNSUPPORTED);
    sim_free(sim);
    return status == HR_OK;
}

static void check_name(const struct manifest *manifest, const struct manifest_file *file)
{
    const char *name = file->name.text;
    require(strchr(name, '/') == NULL && manifest_is_own_name(name));
    require(manifest_names(manifest, name));
}

static void check_manifest(const struct manifest *manifest)
{
    check_name(manifest, &manifest->catalog);
    check_name(manifest, &manifest->offsets);
    MAP_EACH (entry, &manifest->logs) {
        const struct manifest_log *log = manifest_log_of(entry);
        uint64_t reached = log->start;
        for (size_t i = 0; i < log->file_count; i++) {
            check_name(manifest, &log->files[i]);
            require(log->files[i].from <= reached && log->files[i].end > reached);
            reached = log->files[i].end;
        }
        require(reached == log->end);
    }
    struct buffer first = {0};
    struct buffer second = {0};
    struct manifest again = {0};
    store(manifest, &first);
    require(load(buffer_bytes(&first), &again));
    store(&again, &second);
    require(fuzz_encoded_as(&second, buffer_bytes(&first)));
    manifest_free(&again);
    buffer_free(&first);
}

static bool run_manifest(struct bytes file)
{
    seal_file(file, 0);
    struct manifest manifest = {0};
    bool is_accepted = load(file, &manifest);
    if (is_accepted)
        check_manifest(&manifest);
    manifest_free(&manifest);
    return is_accepted;
}

/* Adds the dump of what the rows load to. The manifest is made to fit them, as the fuzzer could not
 * keep two files in step. */
static enum hr_status reload_rows(struct bytes rows, struct buffer *dump, struct hr_error *err)
{
    struct manifest manifest = {0};
    struct catalog_state state;
    state_init(&state);
    struct reader r = reader_of(rows);
    for (struct row row; txn_next_row(&r, &row);)
        reader_require(&r, row.body.size > 0 && state_apply(&state, &row, NULL));
    for (const struct topic *topic = NULL;
         !r.failed && (topic = state_next_topic_anywhere(&state, topic)) != NULL;)
        for (uint32_t id = 0; id < topic->partition_count; id++)
            manifest_add_log(&manifest, &(struct manifest_log){.id = topic->partitions[id].log_id,
                                                               .stream = topic->stream->item.name,
                                                               .topic = topic->item.name,
                                                               .partition = id});
    state_free(&state);

    state_init(&state);
    enum hr_status status = contents_load_catalog(rows, &manifest, &state, err);
    if (status == HR_OK)
        catalog_dump(&state, NULL, dump);
    state_free(&state);
    manifest_free(&manifest);
    return status;
}

static bool run_catalog(struct bytes rows)
{
    struct buffer first = {0};
    struct buffer second = {0};
    struct hr_error err;
    if (reload_rows(rows, &first, &err) != HR_OK)
        return false;
    require_ok(reload_rows(buffer_bytes(&first), &second, &err));
    require(fuzz_encoded_as(&second, buffer_bytes(&first)));
    buffer_free(&first);
    return true;
}

static bool run_offsets(struct bytes records)
{
    struct reader r = reader_of(records);
    for (struct offset_record record; offset_record_next(&r, &record);) {
        struct buffer encoded = {0};
        offset_record_put(&encoded, record.log_id, &record.key,
                          (struct stored_offset){.exists = record.exists, .next = record.next});
        struct reader again = reader_of(buffer_bytes(&encoded));
        struct offset_record back;
        require(offset_record_next(&again, &back) && reader_finish(&again));
        require(back.log_id == record.log_id && back.exists == record.exists &&
                back.next == record.next);
        require(bytes_equal((struct bytes){back.key.bytes, back.key.size},
                            (struct bytes){record.key.bytes, record.key.size}));
        buffer_free(&encoded);
    }
    return reader_finish(&r);
}

static bool run_batches(struct bytes batches)
{
    for (struct reader r = reader_of(batches); r.left >= ENVELOPE_FIXED_BYTES && !r.failed;) {
        uint32_t size = envelope_peek_size(r.next);
        struct bytes envelope = reader_bytes(&r, MAX(size, (uint32_t)ENVELOPE_FIXED_BYTES));
        struct bytes body = reader_bytes(&r, r.failed ? 0 : load_u32(envelope.data + 24));
        if (!r.failed)
            store_u64((uint8_t *)envelope.data + 16, checksum(body.data, body.size));
        seal_file(envelope, 0);
    }
    struct batch_walk walk = {.rest = batches, .reached = 1, .end = 1000};
    uint64_t reached = 0;
    while (walk.rest.size > 0 && batch_walk_next(&walk, NULL) == HR_OK) {
        require(walk.envelope.base_offset >= reached && walk.reached <= walk.end);
        require(walk.body.size == walk.envelope.body_size && walk.reached > reached);
        reached = walk.reached;
    }
    return walk.rest.size == 0;
}

bool fuzz_run(struct bytes input)
{
    static bool (*const runs[KIND_COUNT])(struct bytes) = {run_manifest, run_catalog, run_offsets,
                                                           run_batches};
    enum kind kind = fuzz_byte(&input) % KIND_COUNT;
    return runs[kind](input);
}

static void sow_manifest(struct buffer *seed)
{
    struct manifest manifest = {.group = bytes_of_text("b")};
    manifest_set_generation(&manifest, 2);
    for (uint32_t id = 0; id < 2; id++) {
        struct manifest_log *log =
            manifest_add_log(&manifest, &(struct manifest_log){.id = 16 + id,
                                                               .stream = bytes_of_text("s"),
                                                               .topic = bytes_of_text("t"),
                                                               .partition = id,
                                                               .start = 1,
                                                               .end = 9,
                                                               .sources = bytes_of_text("kept")});
        require(log != NULL);
        require(manifest_add_file(log, (struct manifest_file){.generation = 1, .end = 5}));
        require(manifest_add_file(log, (struct manifest_file){.from = 5, .end = 9}));
    }
    store(&manifest, seed);
    manifest_free(&manifest);
}

void fuzz_sow(struct seeds *seeds)
{
    sow_manifest(seed_add(seeds, MANIFEST));

    struct stage *stage = stage_open(DOOR_IGGY);
    struct talk talk;
    require(talk_open(&talk, stage, IGGY_0_9));
    talk_ask(&talk, IGGY_OP_READ, EXTENSION_BEGIN_BACKUP, "'");
    struct reader r = reader_of(talk_ask(&talk, IGGY_OP_READ, EXTENSION_READ_BACKUP, "8:0 8:0"));
    reader_bytes(&r, 32);
    for (enum kind kind = CATALOG; kind <= OFFSETS; kind++) {
        struct bytes file = reader_sized32(&r);
        require(file.size > 0);
        buffer_put(seed_add(seeds, kind), file.data, file.size);
    }
    struct bytes batches = talk_ask(&talk, IGGY_OP_READ, EXTENSION_READ_BACKUP, "8:16 8:0");
    require(batches.size > ENVELOPE_FIXED_BYTES);
    buffer_put(seed_add(seeds, BATCHES), batches.data, batches.size - sizeof(uint64_t));
    talk_close(&talk);
    stage_close(stage, false);
}
