#include "connect/sources/fluss/inflater.h"

#include <lz4frame.h>
#include <zstd.h>

static enum hr_status run_zstd(struct inflater *inflater, struct bytes input, uint8_t *out,
                               size_t size, struct hr_error *err)
{
    if (inflater->zstd == NULL)
        inflater->zstd = ZSTD_createDCtx();
    if (inflater->zstd == NULL)
        return error_no_memory(err);
    if (ZSTD_decompressDCtx(inflater->zstd, out, size, input.data, input.size) != size)
        return error_set(err, HR_DAMAGED, "a buffer's zstd data is damaged");
    return HR_OK;
}

static enum hr_status run_lz4(struct inflater *inflater, struct bytes input, uint8_t *out,
                              size_t size, struct hr_error *err)
{
    if (inflater->lz4 == NULL &&
        LZ4F_isError(LZ4F_createDecompressionContext(&inflater->lz4, LZ4F_VERSION)))
        return error_no_memory(err);
    size_t written = size;
    size_t wanted = LZ4F_decompress(inflater->lz4, out, &written, input.data, &input.size, NULL);
    if (wanted == 0 && written == size)
        return HR_OK;
    /* A reset would keep the size that the damaged frame still owes, and fail the next. */
    LZ4F_freeDecompressionContext(inflater->lz4);
    inflater->lz4 = NULL;
    return error_set(err, HR_DAMAGED, "a buffer's lz4 data is damaged");
}

enum hr_status inflater_run(struct inflater *inflater, enum arrow_codec codec, struct bytes input,
                            uint8_t *out, size_t size, struct hr_error *err)
{
    return codec == ARROW_ZSTD ? run_zstd(inflater, input, out, size, err)
                               : run_lz4(inflater, input, out, size, err);
}

void inflater_free(struct inflater *inflater)
{
    ZSTD_freeDCtx(inflater->zstd);
    LZ4F_freeDecompressionContext(inflater->lz4);
    *inflater = (struct inflater){0};
}
