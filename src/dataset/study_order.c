#include "dataset/study_order.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLED_CELLS = 64 };

/*
 * Files are compared by these in turn, larger first. Values come last, so that a study keeps its
 * place as counts, CPM or log1p; and no sum depends on the order of genes. Narrow studies follow
 * the others, whose cells then have the same numbers, and so the same draws, as without them.
 */
enum { BREADTH, CELLS, GENES, ROW_LENGTHS, LABELS, BATCHES, VALUES, KEYS };

typedef struct {
    uint64_t keys[KEYS];
    ca_study_file *file;
    const ca_study_columns *columns;
    int64_t row; /* the next to be summed */
} keyed_file;

static bool is_included(const ca_study_columns *columns, int64_t cell) {
    return !columns->exclusions.count || !columns->exclusions.items[cell];
}

static ca_status sum_partition(ca_error *error, const ca_study_columns *columns, ca_names all,
                               uint64_t *sum) {
    CA_ARENA(scratch, error);
    ca_dictionary *distinct;
    int32_t *numbers;
    ca_names text = {0};
    CA_NEW_UNSET(&scratch, text.items, all.count);
    for (int64_t cell = 0; cell < all.count; cell++)
        if (is_included(columns, cell))
            text.items[text.count++] = all.items[cell];
    CA_TRY(ca_dictionary_new(&scratch, &distinct));
    CA_NEW_UNSET(&scratch, numbers, text.count);
    ca_number_text(distinct, text, numbers);
    for (int64_t at = 0; at < text.count; at++)
        *sum = ca_random(*sum, numbers[at]);
    return CA_OK;
}

static uint64_t sum_values(const float *values, int64_t count) {
    uint64_t sum = 0;
    for (int64_t at = 0; at < count; at++) {
        uint32_t bits;
        memcpy(&bits, &values[at], sizeof bits);
        sum += ca_random(0, bits);
    }
    return sum;
}

static ca_status sum_rows(void *taker, ca_csr block, ca_arena *memory) {
    (void)memory;
    keyed_file *keyed = taker;
    for (int64_t row = 0; row < block.rows; row++) {
        const int64_t length = block.offsets[row + 1] - block.offsets[row];
        if (!is_included(keyed->columns, keyed->row++))
            continue;
        keyed->keys[ROW_LENGTHS] = ca_random(keyed->keys[ROW_LENGTHS], length);
        keyed->keys[VALUES] += sum_values(block.values + block.offsets[row], length);
    }
    return CA_OK;
}

/* A part that cannot be read counts for nothing here; it is reported if it is ever needed. */
static void sum_first_cells(keyed_file *keyed) {
    const ca_study_file *file = keyed->file;
    const ca_source *source = file->source;
    ca_row_request request = {.take = sum_rows, .taker = keyed};
    for (int64_t left = ca_min(SAMPLED_CELLS, file->included); left; request.count++)
        left -= is_included(keyed->columns, request.count);
    if (!request.count)
        return;
    if (!file->no_layer && file->layer.read(&file->layer, &request) == CA_OK)
        return;
    for (int64_t at = 0; at < source->embeddings.count; at++) {
        CA_ARENA(scratch, source->error);
        float *rows;
        int64_t cols;
        if (source->read_embedding(source, &scratch, source->embeddings.items[at], 0, request.count,
                                   &rows, &cols) != CA_OK)
            continue;
        for (int64_t row = 0; row < request.count; row++)
            if (is_included(keyed->columns, row))
                keyed->keys[VALUES] += sum_values(rows + row * cols, cols);
    }
}

static int compare_files(const void *one, const void *other) {
    const keyed_file *a = one, *b = other;
    for (int key = 0; key < KEYS; key++)
        if (a->keys[key] != b->keys[key])
            return a->keys[key] > b->keys[key] ? -1 : 1;
    return a->file < b->file ? -1 : 1;
}

static bool same_size(const keyed_file *a, const keyed_file *b) {
    return a->keys[CELLS] == b->keys[CELLS] && a->keys[GENES] == b->keys[GENES];
}

/* Less by one each time that the genes halve, from those of the widest file. */
static void find_breadths(keyed_file *keyed, int64_t count) {
    uint64_t widest = 0;
    for (int64_t at = 0; at < count; at++)
        widest = MAX(widest, keyed[at].keys[CELLS] ? keyed[at].keys[GENES] : 0);
    widest = MIN(widest, CA_AMPLE_GENES);
    for (int64_t at = 0; at < count; at++) {
        uint64_t *keys = keyed[at].keys;
        keys[BREADTH] = keys[CELLS] ? 64 - g_bit_storage(MAX(1, widest / MAX(1, keys[GENES]))) : 0;
    }
}

ca_status ca_dataset_order(ca_arena *arena, const ca_study_columns *columns, ca_dataset *dataset) {
    CA_ARENA(scratch, arena->error);
    const int64_t count = dataset->file_count;
    keyed_file *keyed;
    CA_NEW(&scratch, keyed, count);
    CA_NEW(arena, dataset->ordered, count);
    for (int64_t at = 0; at < count; at++) {
        ca_study_file *file = &dataset->files[at];
        file->included = 0;
        for (int64_t cell = 0; cell < file->cells; cell++)
            file->included += is_included(&columns[at], cell);
        keyed[at] = (keyed_file){{0, file->included, file->no_layer ? 0 : file->layer.genes.rows},
                                 file,
                                 .columns = &columns[at]};
    }
    find_breadths(keyed, count);
    qsort(keyed, count, sizeof *keyed, compare_files);
    for (int64_t at = 0; at < count; at++) {
        if (!(at > 0 && same_size(&keyed[at], &keyed[at - 1])) &&
            !(at + 1 < count && same_size(&keyed[at], &keyed[at + 1])))
            continue;
        const ca_study_columns *own = keyed[at].columns;
        CA_TRY(sum_partition(arena->error, own, own->labels, &keyed[at].keys[LABELS]));
        CA_TRY(sum_partition(arena->error, own, own->batches, &keyed[at].keys[BATCHES]));
        sum_first_cells(&keyed[at]);
    }
    qsort(keyed, count, sizeof *keyed, compare_files);
    for (int64_t at = 0, first = 0; at < count; first += keyed[at++].file->cells) {
        dataset->ordered[at] = keyed[at].file;
        dataset->ordered[at]->first = first;
    }
    return CA_OK;
}
