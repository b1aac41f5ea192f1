#include "support.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

void fuzz_write(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wbe");
    g_assert(file);
    const size_t written = fwrite(data, 1, size, file);
    const int closed = fclose(file);
    g_assert(written == size && closed == 0);
}

const ca_context *fuzz_context(ca_arena **arena) {
    static ca_error error;
    static ca_arena memory = {.error = &error};
    static ca_comm comm;
    static ca_progress progress;
    static const ca_context context = {.error = &error, .comm = &comm, .progress = &progress};
    ca_arena_clear(*arena = &memory);
    error.message[0] = '\0';
    comm = ca_comm_alone(&error);
    return &context;
}

bool fuzz_open(const ca_dataset_settings *settings, ca_dataset *dataset) {
    ca_arena *arena;
    const ca_context *context = fuzz_context(&arena);
    return fuzz_check(ca_dataset_open(context, arena, settings, dataset), context->error);
}

bool fuzz_check(ca_status status, const ca_error *error) {
    /* libFuzzer would learn these words from strstr, and messages quote the input. */
    g_assert(status == CA_OK ||
             (error->message[0] && !g_pattern_match_simple("*internal error*", error->message)));
    return status == CA_OK;
}

typedef struct {
    int64_t rows;
    uint64_t sum;
} digest;

static ca_status take_rows(void *taker, ca_csr block, ca_arena *memory) {
    (void)memory;
    digest *seen = taker;
    for (int64_t row = 0; row < block.rows; row++, seen->rows++)
        for (int64_t at = block.offsets[row]; at < block.offsets[row + 1]; at++) {
            uint32_t bits;
            memcpy(&bits, &block.values[at], sizeof bits);
            g_assert(block.columns[at] >= 0 && block.columns[at] < block.cols);
            g_assert(isfinite(block.values[at]) && block.values[at] != 0);
            seen->sum += ca_random(ca_random(seen->rows, block.columns[at]), bits);
        }
    return CA_OK;
}

static bool read_rows(const ca_study_file *file, int64_t first, int64_t end, digest *seen) {
    const ca_row_request request = {first,     end - first, CA_TILE - 1 + first,
                                    take_rows, seen,        .room = 0};
    return fuzz_check(file->layer.read(&file->layer, &request), file->source->error);
}

void fuzz_read_matrix(const ca_study_file *file) {
    if (file->no_layer)
        return;
    digest whole = {0}, parts = {0};
    const int64_t half = file->cells / 2;
    const bool is_sound = read_rows(file, 0, file->cells, &whole);
    const bool parts_are_sound =
        read_rows(file, 0, half, &parts) && read_rows(file, half, file->cells, &parts);
    g_assert(is_sound == parts_are_sound);
    g_assert(!is_sound ||
             (whole.rows == file->cells && parts.rows == whole.rows && parts.sum == whole.sum));
}

void fuzz_write_studies(void) {
    const char one[] = "cell,G1,G2,G3\nc1,1,0,2\nc2,0,1,1\nc3,4,0,0\nc4,1,1,1\n";
    const char other[] = "cell,g1,g2,g3\nc3,1,0,2\nc4,0,1,1\nc5,4,0,0\n";
    fuzz_write("a.csv", one, strlen(one));
    fuzz_write("b.csv", other, strlen(other));
}
