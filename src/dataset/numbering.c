/* Numbers for cells, batches and labels, which depend on no name and no excluded cell. */
#include "base/random.h"
#include "dataset/open_steps.h"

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
    int32_t *numbers;
    ca_names text = {0}, distinct;
    CA_NEW_UNSET(&scratch, text.items, all.count);
    for (int64_t cell = 0; cell < all.count; cell++)
        if (is_included(columns, cell))
            text.items[text.count++] = all.items[cell];
    CA_TRY(ca_number_distinct(&scratch, text, &distinct, &numbers));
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

/* Fills dataset->ordered, and each file's `first` and `included`. */
static ca_status order_files(ca_arena *arena, const ca_study_columns *columns,
                             ca_dataset *dataset) {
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

/* How many files have each name, or have it for their batch. */
static GHashTable *count_names(const ca_dataset *dataset) {
    GHashTable *uses = g_hash_table_new(g_str_hash, g_str_equal);
    for (const ca_study_file *file = dataset->files; file < dataset->files + dataset->file_count;
         file++) {
        const char *name = file->input.batch ? file->input.batch : file->source->name;
        const int before = GPOINTER_TO_INT(g_hash_table_lookup(uses, name));
        g_hash_table_insert(uses, (void *)name, GINT_TO_POINTER(before + 1));
    }
    return uses;
}

/* Without a batch of its own, a file's is its name or, where that is not enough, its path. */
static int32_t add_batch_for(GHashTable *uses, const ca_study_file *file, ca_dictionary *batches) {
    if (file->input.batch)
        return ca_dictionary_add(batches, file->input.batch);
    const int alike = GPOINTER_TO_INT(g_hash_table_lookup(uses, file->source->name));
    g_autofree char *valid = g_utf8_make_valid(alike > 1 ? file->path : file->source->name, -1);
    g_autoptr(GString) name = g_string_new(valid);
    while (ca_dictionary_find(batches, name->str) >= 0)
        g_string_append_c(name, '+');
    return ca_dictionary_add(batches, name->str);
}

/* Numbers the text of every cell. With several levels, its "labels" are whole paths. */
static ca_status number_all(ca_arena *arena, const ca_study_columns *columns, ca_dataset *dataset) {
    const int64_t cells = dataset->cells.total;
    g_autoptr(GHashTable) uses = count_names(dataset);
    ca_dictionary *batches, *labels, *exclusions;
    CA_TRY(ca_dictionary_new(arena, &batches));
    CA_TRY(ca_dictionary_new(arena, &labels));
    CA_TRY(ca_dictionary_new(arena, &exclusions));
    CA_NEW_UNSET(arena, dataset->batch_of, cells);
    CA_NEW_NONE(arena, dataset->label_of, cells);
    bool excludes = false;
    for (int64_t at = 0; at < dataset->file_count; at++)
        excludes |= columns[at].exclusions.count > 0;
    if (excludes)
        CA_NEW_NONE(arena, dataset->exclusion_of, cells);
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = dataset->ordered[at];
        const ca_study_columns *own = &columns[file - dataset->files];
        ca_number_text(labels, own->labels, dataset->label_of + file->first);
        ca_number_text(batches, own->batches, dataset->batch_of + file->first);
        const int32_t batch = own->batches.count ? -1 : add_batch_for(uses, file, batches);
        for (int64_t cell = 0; batch >= 0 && cell < file->cells; cell++)
            dataset->batch_of[file->first + cell] = batch;
        if (excludes)
            ca_number_text(exclusions, own->exclusions, dataset->exclusion_of + file->first);
    }
    dataset->batches = ca_dictionary_names(batches);
    dataset->labels = ca_dictionary_names(labels);
    dataset->exclusions = ca_dictionary_names(exclusions);
    return CA_OK;
}

/*
 * Numbers values of cells again, by their first included cell. A value that only excluded cells
 * have becomes -1, as does every excluded cell's unless `keep_excluded`.
 */
static ca_status renumber(ca_arena *arena, const ca_dataset *dataset, bool keep_excluded,
                          ca_names *names, int32_t **number_of) {
    if (!dataset->exclusion_of)
        return CA_OK;
    CA_ARENA(scratch, arena->error);
    const ca_names all = *names;
    const int32_t *old = *number_of;
    int32_t *renumbered; /* both ways counting from 1 */
    CA_NEW(&scratch, renumbered, all.count + 1);
    CA_NEW(arena, names->items, all.count);
    CA_NEW_UNSET(arena, *number_of, dataset->cells.total);
    names->count = 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (old[cell] >= 0 && !renumbered[old[cell] + 1] && !ca_is_excluded(dataset, cell)) {
            names->items[names->count++] = all.items[old[cell]];
            renumbered[old[cell] + 1] = (int32_t)names->count;
        }
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        (*number_of)[cell] =
            keep_excluded || !ca_is_excluded(dataset, cell) ? renumbered[old[cell] + 1] - 1 : -1;
    return CA_OK;
}

/* Turns paths into labels, the cells' finest ones first, and gives each cell its finest. */
static ca_status split_paths(ca_arena *arena, int64_t cells, int64_t levels, ca_names *names,
                             int32_t **label_of, ca_paths *paths) {
    ca_dictionary *labels;
    CA_TRY(ca_dictionary_new(arena, &labels));
    *paths = (ca_paths){.count = names->count, .path_of = *label_of};
    CA_NEW(arena, paths->starts, paths->count + 1);
    CA_NEW(arena, paths->labels, paths->count * levels);
    for (int64_t path = 0; path < paths->count; path++) {
        const char *mark = strrchr(names->items[path], *CA_LEVEL_MARK);
        ca_dictionary_add(labels, mark ? mark + 1 : names->items[path]);
    }
    for (int64_t path = 0, at = 0; path < paths->count; paths->starts[++path] = at) {
        g_auto(GStrv) parts = g_strsplit(names->items[path], CA_LEVEL_MARK, (int)levels);
        for (char **part = parts; *part; part++)
            paths->labels[at++] = ca_dictionary_add(labels, *part);
    }
    *names = ca_dictionary_names(labels);
    CA_NEW_UNSET(arena, *label_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        (*label_of)[cell] = ca_path_label(paths, cell, levels - 1);
    return CA_OK;
}

ca_status ca_dataset_number(ca_arena *arena, const ca_study_columns *columns, ca_dataset *dataset) {
    CA_TRY(order_files(arena, columns, dataset));
    CA_TRY(number_all(arena, columns, dataset));
    ca_shown_cells *shown = &dataset->shown;
    *shown = (ca_shown_cells){dataset->batches, dataset->labels, dataset->batch_of,
                              .label_of = dataset->label_of};
    CA_TRY(renumber(arena, dataset, true, &dataset->batches, &dataset->batch_of));
    CA_TRY(renumber(arena, dataset, false, &dataset->labels, &dataset->label_of));
    dataset->levels = 1;
    for (int64_t at = 0; at < dataset->file_count; at++)
        dataset->levels = ca_max(dataset->levels, columns[at].levels);
    if (dataset->levels == 1)
        return CA_OK;
    CA_TRY(split_paths(arena, dataset->cells.total, dataset->levels, &shown->labels,
                       &shown->label_of, &shown->paths));
    return split_paths(arena, dataset->cells.total, dataset->levels, &dataset->labels,
                       &dataset->label_of, &dataset->paths);
}
