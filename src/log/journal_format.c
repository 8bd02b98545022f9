#include "log/journal_format.h"

#include "base/checksum.h"
#include "disk/preamble.h"

#define MAGIC "HRJOURNL"
#define FILE_BYTES_MAX (256 * MIB)

enum { VERSION = 1, HEADER_BYTES = 32 };

struct disk_path journal_path(unsigned index)
{
    return index == JOURNAL_KEPT ? disk_path("journal-kept") : disk_path("journal-%u", index);
}

void journal_put_header(struct buffer *out, uint64_t salt)
{
    uint8_t header[HEADER_BYTES] = {0};
    store_u64(header + 24, salt);
    preamble_store(header, sizeof header, MAGIC, VERSION, 0);
    buffer_put(out, header, sizeof header);
}

void journal_seal_record(uint8_t *at, const struct journal_record *record, uint64_t salt)
{
    store_u64(at + 8, record->log_id);
    store_u64(at + 16, record->segment_base);
    store_u32(at + 24, record->position);
    store_u32(at + 28, (uint32_t)record->data.size);
    store_u64(at,
              checksum_seeded(at + 8, JOURNAL_RECORD_HEADER_BYTES - 8 + record->data.size, salt));
}

/* The first record that fails its checksum is torn, or left from the file's last turn. */
static bool next_record(struct reader *r, uint64_t salt, struct journal_record *out)
{
    uint64_t expected = reader_u64(r);
    const uint8_t *covered = r->next;
    out->log_id = reader_u64(r);
    out->segment_base = reader_u64(r);
    out->position = reader_u32(r);
    out->data = reader_sized32(r);
    return !r->failed && expected == checksum_seeded(covered, (size_t)(r->next - covered), salt);
}

static enum hr_status read_content(struct bytes content, journal_visit *visit, void *context)
{
    struct reader r = reader_of(content);
    const uint8_t *header = reader_bytes(&r, HEADER_BYTES).data;
    if (r.failed || load_u64(header) != checksum(header + 8, HEADER_BYTES - 8))
        return HR_OK;
    if (memcmp(header + 8, MAGIC, 8) != 0 || load_u32(header + 16) != VERSION)
        return HR_UNSUPPORTED;
    for (struct journal_record record; next_record(&r, load_u64(header + 24), &record);)
        visit(context, &record);
    return HR_OK;
}

enum hr_status journal_read(struct disk *disk, journal_visit *visit, void *context,
                            struct hr_error *err)
{
    enum hr_status status = HR_OK;
    for (unsigned i = 0; status == HR_OK && i < JOURNAL_FILE_COUNT; i++) {
        struct buffer content = {0};
        status = disk_read_file(disk, journal_path(i).text, FILE_BYTES_MAX, &content, err);
        if (status == HR_OK && read_content(buffer_bytes(&content), visit, context) != HR_OK)
            status = error_set(err, HR_UNSUPPORTED, "%s has a newer format", journal_path(i).text);
        else if (status == HR_NOT_FOUND)
            status = HR_OK;
        buffer_free(&content);
    }
    return status;
}
