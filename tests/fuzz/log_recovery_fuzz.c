/* A log's files at the start: segments, indexes, the journal, the start and the snapshots. They are
 * either damaged, or forged: the target then gives them right checksums, whatever they say.
 *
 * Each batch that is served has the body that was written, offsets rise, and every reading ends.
 * After damage, a batch that is acknowledged is also there after the next start, and after a repair
 * no reading fails.
 *
 * The first byte has the salt. A part is a u8 kind, a u8 base offset, a u8 revision, and the file
 * in short: a segment is its two slots and its envelopes, and a journal has for each record a
 * checksum, a u32 position and an envelope. Bodies are made from their envelopes, so a file that is
 * large enough to be indexed still has a small input. */
#include <stdlib.h>

#include "base/checksum.h"
#include "fuzz/files.h"
#include "fuzz/samples.h"
#include "log/check.h"
#include "log/journal_format.h"
#include "log/layout.h"
#include "record/checkpoint.h"
#include "rig/log_rig.h"

enum kind {
    SEGMENT,
    INDEX,
    JOURNAL,
    START,
    PRODUCERS,
    PRODUCERS_CACHE,
    CUTTING,
    DAMAGE, /* to the file before it: a u8 to flip by, or 0 to cut it, and a u32 position */
    KIND_COUNT,
};

static const char *const names[KIND_COUNT] = {[START] = "start",
                                              [PRODUCERS] = "producers",
                                              [PRODUCERS_CACHE] = "producers.cache",
                                              [CUTTING] = LAYOUT_CUTTING_NAME};

enum { SLOT_BYTES = 112, INDEX_ENTRY_BYTES = MARK_BYTES + 8, START_BYTES = 52 };
enum { BODY_CHECKSUM_AT = 16, BODY_SIZE_AT = 24, PRODUCER_AT = 72 };
enum { LOG_ID = RIG_FIRST_LOG_ID, SEGMENT_BYTES = 150000, JOURNAL_SALT = 5, FORGES = 0x80 };
enum { FILE_BYTES_MAX = 256 * 1024, PARTS_MAX = 12, STEPS_MAX = 10000 };

#define LAST_TAG UINT64_C(0x8000000000f00d00)

/* Making the files. */

struct maker {
    bool forges;
    uint64_t seed;
};

static void seal(struct maker maker, struct bytes record, uint64_t seed)
{
    if (maker.forges)
        seal_file(record, seed);
}

static void put_batch(struct maker maker, struct reader *r, struct buffer *out)
{
    uint32_t size = r->left >= ENVELOPE_FIXED_BYTES ? envelope_peek_size(r->next) : 0;
    struct bytes envelope = reader_bytes(r, MAX(size, (uint32_t)ENVELOPE_FIXED_BYTES));
    if (r->failed)
        return;
    struct buffer body = {0};
    uint32_t body_size = load_u32(envelope.data + BODY_SIZE_AT);
    rig_body(load_u64(envelope.data + PRODUCER_AT),
             out->size + body_size <= FILE_BYTES_MAX ? body_size : 0, &body);
    if (maker.forges)
        store_u64((uint8_t *)envelope.data + BODY_CHECKSUM_AT, checksum(body.data, body.size));
    seal(maker, envelope, maker.seed);
    buffer_put(out, envelope.data, envelope.size);
    buffer_put(out, body.data, body.size);
    buffer_free(&body);
}

static void put_segment(struct maker maker, struct reader *r, struct buffer *out)
{
    for (size_t end = SEGMENT_HEADER_BYTES / 2; end <= SEGMENT_HEADER_BYTES; end *= 2) {
        struct bytes slot = reader_bytes(r, SLOT_BYTES);
        seal(maker, slot, 0);
        buffer_put(out, slot.data, slot.size);
        buffer_put_zeros(out, end - out->size);
    }
    while (reader_has_more(r))
        put_batch(maker, r, out);
}

static void put_journal(struct maker maker, struct reader *r, uint64_t base, struct buffer *out)
{
    journal_put_header(out, JOURNAL_SALT);
    while (reader_has_more(r)) {
        size_t start = out->size;
        uint64_t sum = reader_u64(r);
        struct journal_record record = {LOG_ID, base, reader_u32(r) % FILE_BYTES_MAX, {0}};
        buffer_put_zeros(out, JOURNAL_RECORD_HEADER_BYTES);
        put_batch(maker, r, out);
        record.data.size = out->size - start - JOURNAL_RECORD_HEADER_BYTES;
        journal_seal_record(out->data + start, &record, JOURNAL_SALT);
        if (!maker.forges)
            store_u64(out->data + start, sum);
    }
}

static void forge_records(struct maker maker, enum kind kind, uint64_t base, struct bytes content)
{
    struct reader r = reader_of(content);
    while (kind == INDEX && r.left >= INDEX_ENTRY_BYTES) {
        uint8_t *entry = (uint8_t *)reader_bytes(&r, INDEX_ENTRY_BYTES).data;
        store_u64(entry + MARK_BYTES, checksum_seeded(entry, MARK_BYTES, maker.seed ^ base << 20));
    }
    while (kind == START && r.left >= START_BYTES)
        seal_file(reader_bytes(&r, START_BYTES), LOG_ID);
    if ((kind == PRODUCERS || kind == PRODUCERS_CACHE) && content.size >= 32) {
        store_u32((uint8_t *)content.data + 20, (uint32_t)content.size - 32);
        seal_file(content, LOG_ID);
    }
}

static struct disk_path path_of(enum kind kind, struct segment_name name)
{
    if (kind == JOURNAL)
        return journal_path(name.revision % JOURNAL_FILE_COUNT);
    if (kind == SEGMENT || kind == INDEX)
        return (kind == SEGMENT ? layout_segment : layout_index)(LOG_ID, name);
    return disk_path("%s/%s", layout_dir(LOG_ID).text, names[kind]);
}

static void damage(struct reader *r, struct buffer *file)
{
    uint8_t bits = reader_u8(r);
    size_t position = reader_u32(r) % (file->size + 1);
    if (bits == 0)
        file->size = position;
    else if (position < file->size)
        file->data[position] ^= bits;
}

static void put_files(struct maker maker, struct disk *disk, struct bytes input)
{
    struct buffer file = {0};
    struct disk_path path = path_of(CUTTING, (struct segment_name){0});
    for (unsigned i = 0; i < PARTS_MAX && input.size > 0; i++) {
        struct bytes part = fuzz_part(&input);
        enum kind kind = fuzz_byte(&part) % KIND_COUNT;
        struct segment_name name = {.base = fuzz_byte(&part)};
        name.revision = fuzz_byte(&part);
        struct reader r = reader_of(part);
        if (kind != DAMAGE) {
            file.size = 0;
            path = path_of(kind, name);
        }
        if (maker.forges)
            forge_records(maker, kind, name.base, part);
        if (kind == DAMAGE)
            damage(&r, &file);
        else if (kind == SEGMENT)
            put_segment(maker, &r, &file);
        else if (kind == JOURNAL)
            put_journal(maker, &r, name.base, &file);
        else
            require(buffer_assign(&file, part));
        require(!file.failed);
        files_put(disk, path.text, buffer_bytes(&file));
    }
    buffer_free(&file);
}

/* Reading the log. */

struct reading {
    unsigned batches, failures;
    uint64_t last_tag;
};

static struct reading read_from(struct log_rig *rig, struct seek seek)
{
    struct reading reading = {0};
    struct cursor cursor;
    enum hr_status status = cursor_open(&cursor, rig->logs[0], seek, true, NULL);
    uint64_t reached = 0;
    while (status == HR_OK || status == HR_DAMAGED) {
        require(reading.batches + reading.failures < STEPS_MAX);
        bool is_intact = false;
        status = cursor_next(&cursor, NULL);
        if (status == HR_OK)
            status = rig_check_body(rig, &cursor, reading.batches % 2 == 1, &is_intact, NULL);
        reading.failures += status != HR_OK && status != HR_NOT_FOUND;
        if (status != HR_OK)
            continue;
        require(is_intact);
        require(cursor.batch.base_offset >= reached && cursor.batch.base_offset < cursor.committed);
        reached = envelope_end_offset(&cursor.batch);
        reading.last_tag = cursor.batch.producer_id;
        reading.batches++;
    }
    cursor_close(&cursor);
    return reading;
}

static void check_flaw(struct log_checker *checker, const struct flaw *flaw)
{
    (void)checker;
    require(flaw->from_offset <= flaw->to_offset);
}

static void ignore_advance(struct log_checker *checker, uint64_t bytes, uint64_t records)
{
    (void)checker, (void)bytes, (void)records;
}

static void repair(struct log_rig *rig, bool is_forged)
{
    struct hr_error err;
    struct log_checker checker = {true, check_flaw, ignore_advance};
    if (log_check(rig->logs[0], &checker, &err) == HR_OK)
        require(read_from(rig, (struct seek){SEEK_OFFSET, 0}).failures == 0 || is_forged);
}

static bool use_log(struct log_rig *rig, bool is_forged)
{
    struct hr_error err;
    struct log_state state = log_state(rig->logs[0]);
    require(state.start <= state.committed && state.committed <= state.end);
    struct reading reading = read_from(rig, (struct seek){SEEK_OFFSET, 0});
    read_from(rig, (struct seek){SEEK_OFFSET, state.end - 2});
    read_from(rig, (struct seek){SEEK_APPEND_TIME, state.append_time_us});

    struct buffer position = {0};
    struct source_claim claim = {.source = bytes_of_text("source"), .position = &position};
    bool has_position = log_claim(rig->logs[0], &claim, NULL) == HR_OK && position.size > 0;
    buffer_free(&position);

    if (log_rig_append(rig, 0, LAST_TAG, 1, 100, &err) != HR_OK)
        return false;
    log_rig_kill(rig);
    require_ok(log_rig_open(rig, &err));
    require(read_from(rig, (struct seek){SEEK_OFFSET, state.end}).last_tag == LAST_TAG ||
            is_forged);
    repair(rig, is_forged);
    return reading.batches > 0 && reading.failures == 0 && has_position;
}

bool fuzz_run(struct bytes input)
{
    struct hr_error err;
    struct log_rig *rig = log_rig_create(1, SEGMENT_BYTES, true);
    uint8_t first = fuzz_byte(&input);
    rig->salt = first % FORGES;
    rig->epoch = 10; /* above the seeds' */
    struct maker maker = {first >= FORGES, rig->salt ^ LOG_ID};
    put_files(maker, sim_disk(rig->sim), input);
    bool is_accepted = log_rig_open(rig, &err) == HR_OK && use_log(rig, maker.forges);
    log_rig_free(rig);
    return is_accepted;
}

/* Seeds: the files that a real log has left, in short. */

static void begin_part(struct buffer *seed, enum kind kind, uint64_t base)
{
    require(base <= UINT8_MAX);
    buffer_put_u8(seed, (uint8_t)kind);
    buffer_put_u16(seed, (uint16_t)base);
}

static void shorten_batch(struct reader *r, struct buffer *seed)
{
    require(r->left >= ENVELOPE_FIXED_BYTES);
    struct bytes envelope = reader_bytes(r, envelope_peek_size(r->next));
    require(envelope.size > 0);
    buffer_put(seed, envelope.data, envelope.size);
    reader_bytes(r, load_u32(envelope.data + BODY_SIZE_AT));
}

static void shorten_file(void *seed, const char *path, struct bytes content)
{
    const char *slash = strrchr(path, '/');
    uint64_t base = slash != NULL ? strtoull(slash + 1, NULL, 10) : 0;
    for (enum kind kind = SEGMENT; kind < DAMAGE; kind++) {
        if (kind == JOURNAL ||
            strcmp(path, path_of(kind, (struct segment_name){.base = base}).text) != 0)
            continue;
        begin_part(seed, kind, base);
        struct reader r = reader_of(content);
        for (unsigned slot = 0; kind == SEGMENT && slot < 2; slot++)
            buffer_put(seed, reader_bytes(&r, SEGMENT_HEADER_BYTES / 2).data, SLOT_BYTES);
        while (kind == SEGMENT && reader_has_more(&r))
            shorten_batch(&r, seed);
        seed_put_part(seed, reader_rest(&r));
    }
}

struct shortening {
    struct buffer *seed;
    bool is_begun;
};

static void shorten_record(void *context, const struct journal_record *record)
{
    struct shortening *journal = context;
    if (!journal->is_begun)
        begin_part(journal->seed, JOURNAL, record->segment_base);
    journal->is_begun = true;
    struct buffer sealed = {0};
    buffer_put_zeros(&sealed, JOURNAL_RECORD_HEADER_BYTES);
    buffer_put(&sealed, record->data.data, record->data.size);
    require(!sealed.failed);
    journal_seal_record(sealed.data, record, JOURNAL_SALT);
    buffer_put(journal->seed, sealed.data, sizeof(uint64_t));
    buffer_free(&sealed);
    buffer_put_u32(journal->seed, record->position);
    struct reader r = reader_of(record->data);
    shorten_batch(&r, journal->seed);
    require(reader_finish(&r)); /* as each was committed alone */
}

/* With a salt of its own, the files of one seed cannot pass for another's. */
static struct log_rig *start_with_a_source(uint8_t salt)
{
    struct hr_error err;
    struct log_rig *rig = log_rig_create(1, SEGMENT_BYTES, true);
    rig->salt = salt;
    require_ok(log_rig_open(rig, &err));
    struct buffer position = {0};
    struct source_claim claim = {
        .source = bytes_of_text("source"), .writer.epoch = 1, .ticket = 1, .position = &position};
    require_ok(log_claim(rig->logs[0], &claim, &err));
    struct buffer extensions = {0};
    checkpoint_put(&extensions,
                   &(struct checkpoint){.source = claim.source, .position = bytes_of_text("here")});
    struct rig_batch batch;
    rig_batch_init(&batch, rig, 0, 1, 10);
    batch.append.envelope.extensions = buffer_bytes(&extensions);
    batch.append.turn.ticket = claim.ticket;
    require(log_rig_finish(rig, 0, &batch) == HR_OK);
    buffer_free(&extensions);
    buffer_free(&position);
    return rig;
}

static void sow_log(struct seeds *seeds, struct log_rig *rig)
{
    struct hr_error err;
    struct disk *disk = sim_disk(rig->sim);
    for (unsigned mode = 0; mode <= FORGES; mode += FORGES) {
        struct buffer *seed = seed_add(seeds, mode | (unsigned)rig->salt);
        files_walk(disk, shorten_file, seed);
        require_ok(journal_read(disk, shorten_record, &(struct shortening){seed, false}, &err));
    }
}

void fuzz_sow(struct seeds *seeds)
{
    struct hr_error err;

    /* Killed. */
    struct log_rig *rig = start_with_a_source(1);
    store_flush(rig->store);
    log_rig_fill(rig, 3, 2, 50);
    log_rig_kill(rig);
    sow_log(seeds, rig);

    /* The same, torn and without the journal. */
    struct buffer *seed = seed_add(seeds, (unsigned)rig->salt);
    files_walk(sim_disk(rig->sim), shorten_file, seed);
    begin_part(seed, DAMAGE, 0);
    sample_spell(seed, "1:0 4:8500");

    /* With only the journal left of its last batches. */
    sim_lose_unsynced(rig->sim);
    sow_log(seeds, rig);
    log_rig_free(rig);

    /* Stopped, with a sealed segment and its index, a second one, a start and a snapshot. */
    rig = start_with_a_source(2);
    log_rig_fill(rig, 6, 2, 36000);
    require_ok(log_trim(rig->logs[0], 2, &err));
    log_rig_close(rig);
    sow_log(seeds, rig);
    log_rig_free(rig);
}
