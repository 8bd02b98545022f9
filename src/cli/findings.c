#include "cli/findings.h"

#include <inttypes.h>
#include <stdio.h>

struct words {
    char text[640];
};

static bool is_flaw(const struct finding *finding, enum flaw_kind kind)
{
    return finding->kind == FINDING_FLAW && finding->flaw->kind == kind;
}

bool finding_is_damage(const struct finding *finding)
{
    return finding->kind != FINDING_RECOVERY && !is_flaw(finding, FLAW_INDEX);
}

bool finding_is_repaired(const struct finding *finding, bool repairs)
{
    if (finding->kind == FINDING_FLAW)
        return finding->flaw->is_repaired;
    return repairs && finding->kind != FINDING_FAILURE;
}

static struct words name_offsets(const struct flaw *flaw)
{
    struct words words = {"nothing that was still kept"};
    if (flaw->to_offset - flaw->from_offset == 1)
        (void)snprintf(words.text, sizeof words.text, "offset %" PRIu64, flaw->from_offset);
    else if (flaw->to_offset > flaw->from_offset)
        (void)snprintf(words.text, sizeof words.text, "offsets %" PRIu64 " to %" PRIu64,
                       flaw->from_offset, flaw->to_offset - 1);
    return words;
}

static void describe_flaw(FILE *out, const struct flaw *flaw, bool is_of_consumers)
{
    struct words held = is_of_consumers ? (struct words){"stored offsets, so consumers may go back"}
                                        : name_offsets(flaw);
    const char *file = flaw->file.text;
    switch (flaw->kind) {
    case FLAW_BATCHES:
        (void)fprintf(out, "%s, bytes %" PRIu32 " to %" PRIu32 " are damaged, and held %s", file,
                      flaw->from_byte, flaw->to_byte - 1, held.text);
        break;
    case FLAW_GAP:
        (void)fprintf(out, "a segment before %s is missing, and held %s", file, held.text);
        break;
    case FLAW_INDEX:
        (void)fprintf(out, "%s is unsound from byte %" PRIu32 " on, which does no harm", file,
                      flaw->from_byte);
        break;
    case FLAW_WRITERS:
        (void)fprintf(out, "%s is damaged, so a retry or a source's position may be in doubt",
                      file);
        break;
    }
    if (flaw->kept_in.text[0] != '\0')
        (void)fprintf(out, "; %s %s", flaw->is_repaired ? "set aside in" : "copied to",
                      flaw->kept_in.text);
    else if (flaw->is_repaired)
        (void)fputs(flaw->kind == FLAW_INDEX ? "; rebuilt" : "; readers now go on behind it", out);
}

static struct words describe(const struct finding *finding, bool repairs)
{
    struct words words = {""};
    FILE *out = document_checked(fmemopen(words.text, sizeof words.text - 1, "w"));
    if (finding->kind == FINDING_FLAW)
        describe_flaw(out, finding->flaw, finding->topic == NULL);
    else
        (void)fprintf(out, "%s%s",
                      repairs || finding->kind == FINDING_FAILURE ? ""
                                                                  : "the next start will say: ",
                      finding->message);
    (void)fclose(out);
    return words;
}

void finding_print(const struct call *call, const struct finding *finding, bool repairs)
{
    const struct topic *topic = finding->topic;
    struct words words = describe(finding, repairs);
    if (topic != NULL)
        command_confirm(call, NULL, "%.*s/%.*s, partition %" PRIu32 ": %s",
                        BYTES_TEXT(topic->stream->item.name), BYTES_TEXT(topic->item.name),
                        finding->partition, words.text);
    else
        command_confirm(call, NULL, "%s%s",
                        finding->kind == FINDING_FLAW ? "Consumers' offsets: " : "", words.text);
}

static const char *kind_of(const struct finding *finding)
{
    static const char *const flaws[] = {[FLAW_BATCHES] = "batches",
                                        [FLAW_GAP] = "gap",
                                        [FLAW_INDEX] = "index",
                                        [FLAW_WRITERS] = "producers"};
    static const char *const others[] = {[FINDING_FAILURE] = "failure",
                                         [FINDING_CATALOG] = "catalog",
                                         [FINDING_RECOVERY] = "recovery"};
    return finding->kind == FINDING_FLAW ? flaws[finding->flaw->kind] : others[finding->kind];
}

static void put_flaw(struct json_object *out, const struct flaw *flaw)
{
    put_text(out, "file", flaw->file.text);
    if (flaw->kind == FLAW_BATCHES) {
        put_number(out, "first_byte", flaw->from_byte);
        put_number(out, "last_byte", flaw->to_byte - 1);
    }
    if (flaw->to_offset > flaw->from_offset) {
        put_number(out, "first_offset", flaw->from_offset);
        put_number(out, "last_offset", flaw->to_offset - 1);
    }
    if (flaw->kept_in.text[0] != '\0')
        put_text(out, "kept_in", flaw->kept_in.text);
}

struct json_object *finding_document(const struct finding *finding, bool repairs)
{
    struct json_object *out = document_object();
    put_text(out, "kind", kind_of(finding));
    put_bool(out, "damage", finding_is_damage(finding));
    put_bool(out, "repaired", finding_is_repaired(finding, repairs));
    if (finding->topic != NULL) {
        put(out, "stream", document_text(finding->topic->stream->item.name));
        put(out, "topic", document_text(finding->topic->item.name));
        put_number(out, "partition", finding->partition);
    }
    if (finding->kind == FINDING_FLAW)
        put_flaw(out, finding->flaw);
    put_text(out, "message", describe(finding, repairs).text);
    return out;
}
