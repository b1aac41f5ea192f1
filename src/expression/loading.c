#include "expression/read_steps.h"

#include "device/sparse.h"
#include "io/source.h"

#include <omp.h>
#include <string.h>

typedef struct {
    ca_loader *loader;
    const ca_study_file *file;
    ca_share part;      /* of its cells */
    int64_t first;      /* of those among this rank's */
    int32_t *column_of; /* each of the file's columns' in the slabs, or -1 */
    bool is_unchanged, has_repeats, drops_some, is_skipped;
    ca_rereader *rereader;
} file_reader;

/*
 * The columns that rows are read into: the genes, then repeats of them, then one column for each
 * of a file's other genes. All files use the same spare columns for those.
 */
struct ca_loader {
    const ca_context *context;
    file_reader *readers; /* in the order of their cells */
    int64_t files, genes, counted, cols;
    int32_t *gene_of; /* each of the counted columns' */
    ca_slab_filler *filler;
    double *facts;
    ca_gene_tally *tally;
    int64_t first_cell;
    /* If only some genes count: the columns of those and their repeats first, and then the others.
     */
    ca_ints counted_first;
    int64_t counted_some;
    int64_t least_room; /* for a reader, even when the slabs have taken all of theirs */
    /* Of the slabs, once they are cut: the kept genes, and which of them each column belongs to. */
    int64_t kept;
    int32_t *kept_of;
};

static int64_t rename_row(const int32_t *column_of, int32_t *columns, float *values, int64_t count,
                          bool drops_some) {
    for (int64_t at = 0; at < count; at++)
        columns[at] = column_of[columns[at]];
    if (!drops_some)
        return count;
    int64_t kept = 0;
    for (int64_t at = 0; at < count; at++) {
        values[kept] = values[at];
        columns[kept] = columns[at];
        kept += columns[at] >= 0;
    }
    return kept;
}

/* A row's first entry for a repeated gene takes the gene's own column, for the rest to join. */
static void seat_repeats(const ca_loader *loader, int32_t *columns, int64_t count, int32_t mark,
                         int32_t *seen) {
    for (int64_t at = 0; at < count; at++) {
        if (columns[at] < loader->genes || columns[at] >= loader->counted)
            continue;
        const int32_t gene = loader->gene_of[columns[at]];
        if (seen[gene] != mark) {
            seen[gene] = mark;
            columns[at] = gene;
        }
    }
}

static ca_status rename_columns(const file_reader *reader, ca_csr *block) {
    const ca_loader *loader = reader->loader;
    block->cols = loader->cols;
    if (reader->is_unchanged)
        return CA_OK;
    CA_ARENA(scratch, loader->context->error);
    const int64_t marks = reader->has_repeats ? loader->genes : 0;
    int64_t *lengths;
    int32_t *seen;
    CA_NEW_UNSET(&scratch, lengths, block->rows);
    CA_NEW(&scratch, seen, marks * omp_get_max_threads());
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < block->rows; row++) {
        const int64_t first = block->offsets[row];
        lengths[row] = rename_row(reader->column_of, block->columns + first, block->values + first,
                                  block->offsets[row + 1] - first, reader->drops_some);
        if (marks)
            seat_repeats(loader, block->columns + first, lengths[row], (int32_t)row + 1,
                         seen + marks * omp_get_thread_num());
    }
    ca_rows_shorten(block, lengths);
    return CA_OK;
}

static ca_status take_block(void *taker, ca_csr block, ca_arena *memory) {
    const file_reader *reader = taker;
    const ca_loader *loader = reader->loader;
    ca_slab_filler *filler = loader->filler;
    if (loader->tally)
        ca_gene_tally_add(loader->tally, reader->file, loader->first_cell + filler->rows, block);
    CA_TRY(rename_columns(reader, &block));
    CA_TRY(ca_slab_filler_add(filler, block, memory));
    ca_progress_advance(loader->context->progress, filler->rows, filler->all_rows);
    return CA_OK;
}

static ca_status profile_slab(void *state, ca_device *device, ca_slab slab) {
    CA_ARENA(scratch, device->error);
    const ca_loader *loader = state;
    ca_matrix64 found;
    CA_TRY(ca_matrix64_new(device, &scratch, slab.x.rows, CA_ROW_FACTS, NULL, &found));
    if (loader->counted_first.data)
        CA_TRY(ca_sparse_select(device, &scratch, slab.x, loader->counted_first, slab.x.cols,
                                &slab.x));
    CA_TRY(ca_sparse_profile(device, slab.x, loader->counted_some, found));
    return CA_GET(device, loader->facts + slab.first * CA_ROW_FACTS, found,
                  found.rows * found.cols);
}

static ca_status give_empty_rows(const ca_row_request *request, ca_error *error) {
    for (int64_t row = 0, end; row < request->count; row = end) {
        CA_ARENA(memory, error);
        end = ca_rows_block_end(request, NULL, row, CA_SLAB_ROWS);
        ca_csr block = {.rows = end - row};
        CA_TRY(ca_csr_allocate(&memory, &block));
        memset(block.offsets, 0, (size_t)(block.rows + 1) * sizeof *block.offsets);
        CA_TRY(request->take(request->taker, block, &memory));
    }
    return CA_OK;
}

/* The blocks that make up a slab. */
typedef struct {
    const file_reader *reader;
    GArray *blocks;
    ca_arena *memory;
} gathering;

static ca_status gather_block(void *taker, ca_csr block, ca_arena *memory) {
    const gathering *self = taker;
    CA_TRY(rename_columns(self->reader, &block));
    g_array_append_val(self->blocks, block);
    ca_arena_move(self->memory, memory);
    return CA_OK;
}

static ca_status join_blocks(const ca_csr *blocks, int64_t count, ca_arena *memory, ca_csr *x) {
    *x = blocks[0];
    if (count == 1)
        return CA_OK;
    CA_ARENA(parts, memory->error);
    ca_arena_move(&parts, memory);
    for (int64_t at = 1; at < count; at++) {
        x->rows += blocks[at].rows;
        x->nonzeros += blocks[at].nonzeros;
    }
    CA_TRY(ca_csr_allocate(memory, x));
    x->offsets[0] = 0;
    for (int64_t at = 0, row = 0; at < count; row += blocks[at++].rows)
        ca_csr_put_rows(*x, row, blocks[at]);
    return CA_OK;
}

static ca_status read_again(void *state, int64_t first, int64_t rows, uint64_t checksum,
                            ca_arena *memory, ca_csr *x) {
    const ca_loader *loader = state;
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(ca_csr));
    g_autoptr(GString) paths = g_string_new("");
    for (const file_reader *reader = loader->readers; reader < loader->readers + loader->files;
         reader++) {
        const int64_t start = ca_max(first, reader->first);
        const int64_t count = ca_min(first + rows, reader->first + reader->part.count) - start;
        if (count <= 0)
            continue;
        gathering gathered = {reader, blocks, memory};
        const ca_row_request request = {reader->part.first + start - reader->first,
                                        count,
                                        start,
                                        gather_block,
                                        &gathered,
                                        .room = loader->least_room};
        CA_TRY(reader->is_skipped ? give_empty_rows(&request, memory->error)
                                  : ca_reread(reader->rereader, &request));
        g_string_append_printf(paths, "%s%s", paths->len ? " or " : "", reader->file->path);
    }
    CA_TRY(join_blocks((const ca_csr *)blocks->data, blocks->len, memory, x));
    if (ca_csr_checksum(*x) != checksum)
        return ca_fail(memory->error, "%s: " CA_CHANGED_FILE, paths->str);
    return CA_OK;
}

/* Gives the file's columns their places. Those of its other genes are counted from `others`. */
static ca_status place_columns(ca_arena *arena, const ca_gene_map *map, int64_t others,
                               file_reader *reader) {
    CA_ARENA(scratch, arena->error);
    ca_loader *loader = reader->loader;
    const int64_t count = reader->file->layer.genes.rows;
    int32_t *uses;
    CA_NEW(&scratch, uses, loader->genes);
    CA_NEW_UNSET(arena, reader->column_of, count);
    for (int64_t at = 0; at < count; at++)
        if (map->gene_of[at] >= 0)
            uses[map->gene_of[at]]++;
    reader->has_repeats = map->repeats;
    reader->drops_some = map->others;
    reader->is_unchanged = !map->repeats;
    for (int64_t at = 0; at < count; at++) {
        const int32_t gene = map->gene_of[at];
        reader->column_of[at] = gene == CA_NOT_A_GENE ? -1 : gene;
        if (gene == CA_GENE_UNMATCHED) {
            reader->column_of[at] = (int32_t)others++;
        } else if (gene >= 0 && uses[gene] > 1) {
            loader->gene_of[loader->counted] = gene;
            reader->column_of[at] = (int32_t)loader->counted++;
        }
        reader->is_unchanged &= reader->column_of[at] == at;
    }
    loader->cols = ca_max(loader->cols, others);
    return CA_OK;
}

static ca_status open_readers(ca_arena *arena, const ca_dataset *dataset, const ca_load_plan *plan,
                              ca_loader *loader) {
    const ca_gene_map *maps = plan->maps;
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL); /* each map's first reader */
    int64_t most_counted = loader->genes;
    for (int64_t at = 0; at < dataset->file_count; at++)
        if (g_hash_table_insert(placed, maps[at].gene_of, NULL))
            most_counted += 2 * maps[at].repeats;
    if (most_counted > INT32_MAX - CA_MOST_GENES)
        return ca_fail(arena->error, "the files repeat too many gene names");
    loader->cols = most_counted;
    CA_NEW_UNSET(arena, loader->gene_of, most_counted);
    for (; loader->counted < loader->genes; loader->counted++)
        loader->gene_of[loader->counted] = (int32_t)loader->counted;
    CA_NEW(arena, loader->readers, dataset->file_count);
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = dataset->ordered[at];
        const ca_share part = ca_study_part(file, dataset->cells);
        if (!part.count)
            continue;
        const ca_gene_map *map = &maps[file - dataset->files];
        const file_reader *alike = g_hash_table_lookup(placed, map->gene_of);
        file_reader *reader = &loader->readers[loader->files++];
        *reader = alike ? *alike : (file_reader){.loader = loader};
        reader->file = file;
        reader->part = part;
        reader->first = file->first + part.first - dataset->cells.first;
        reader->is_skipped = plan->is_skipped && plan->is_skipped[file - dataset->files];
        if (!alike) {
            CA_TRY(place_columns(arena, map, most_counted, reader));
            g_hash_table_insert(placed, map->gene_of, reader);
        }
        CA_TRY(ca_rereader_new(arena, file->path, &file->layer, part, &reader->rereader));
    }
    return CA_OK;
}

static ca_status order_counted(ca_arena *arena, const bool *is_counted, ca_loader *loader) {
    CA_ARENA(scratch, arena->error);
    int32_t *place_of, last = (int32_t)loader->cols;
    loader->counted_some = loader->counted;
    if (!is_counted || ca_count_genes(is_counted, loader->genes) == loader->genes)
        return CA_OK;
    CA_NEW_UNSET(&scratch, place_of, loader->cols);
    loader->counted_some = 0;
    for (int64_t column = 0; column < loader->cols; column++)
        place_of[column] = column < loader->counted && is_counted[loader->gene_of[column]]
                               ? (int32_t)loader->counted_some++
                               : --last;
    return ca_ints_new(loader->context->device, arena, loader->cols, place_of,
                       &loader->counted_first);
}

/* Cuts each slab to the kept genes and their repeats, before room is found for it. */
static ca_status cut_columns(ca_arena *arena, const ca_load_plan *plan, ca_loader *loader,
                             ca_slabs *slabs) {
    CA_ARENA(scratch, arena->error);
    int32_t *new_column;
    CA_NEW_UNSET(&scratch, new_column, loader->cols);
    CA_NEW_UNSET(arena, loader->kept_of, loader->counted);
    for (int64_t column = 0; column < loader->cols; column++)
        new_column[column] = -1;
    int64_t cols = loader->kept = plan->kept ? plan->kept_count : plan->genes;
    for (int32_t at = 0; at < loader->kept; at++)
        new_column[plan->kept ? plan->kept[at] : at] = loader->kept_of[at] = at;
    for (int64_t column = loader->genes; column < loader->counted; column++) {
        const int32_t kept = new_column[loader->gene_of[column]];
        if (kept >= 0) {
            loader->kept_of[cols] = kept;
            new_column[column] = (int32_t)cols++;
        }
    }
    return ca_slabs_select(slabs, new_column, cols);
}

static ca_status read_file(file_reader *reader, uint64_t *gaps) {
    const ca_context *context = reader->loader->context;
    const ca_row_request request = {
        reader->part.first,
        reader->part.count,
        reader->first,
        take_block,
        reader,
        .room = ca_max(context->device->host_room, reader->loader->least_room),
        .gaps = gaps + reader->first};
    return reader->is_skipped ? give_empty_rows(&request, context->error)
                              : reader->file->layer.read(&reader->file->layer, &request);
}

ca_status ca_load_rows(const ca_context *context, ca_arena *arena, ca_arena *scratch,
                       const ca_dataset *dataset, const ca_load_plan *plan, ca_loaded *loaded) {

    ca_device *device = context->device;
    ca_loader *loader;
    CA_NEW(arena, loader, 1);
    *loader = (ca_loader){.context = context,
                          .genes = plan->genes,
                          .tally = plan->tally,
                          .first_cell = dataset->cells.first,
                          .least_room = ca_max(1, device->host_room / 4)};
    CA_NEW_UNSET(scratch, loader->facts, dataset->cells.count * CA_ROW_FACTS);
    *loaded = (ca_loaded){.facts = loader->facts, .loader = loader};
    CA_NEW(scratch, loaded->gaps, dataset->cells.count);
    CA_TRY(open_readers(arena, dataset, plan, loader));
    CA_TRY(order_counted(arena, plan->is_counted, loader));
    CA_TRY(ca_slabs_new(device, arena, loader->cols, &loaded->slabs));
    ca_slabs_set_origin(loaded->slabs,
                        (ca_slab_origin){read_again, profile_slab, loader, plan->needed});
    CA_TRY(ca_slabs_narrow(loaded->slabs, plan->is_narrowed ? plan->needed : NULL));
    CA_TRY(cut_columns(arena, plan, loader, loaded->slabs));
    CA_TRY(ca_slab_filler_new(scratch, dataset->cells.count, &loader->filler));
    loader->filler->slabs = loaded->slabs;
    for (file_reader *reader = loader->readers; reader < loader->readers + loader->files; reader++)
        CA_TRY(read_file(reader, loaded->gaps));
    return CA_OK;
}

static ca_status add_repeats(void *state, ca_device *device, ca_slab slab) {
    CA_ARENA(scratch, device->error);
    const ca_loader *loader = state;
    ca_csr host = slab.x;
    int64_t *places;
    if (!device->shares_host_memory)
        CA_TRY(ca_csr_download(device, &scratch, slab.x, &host));
    CA_NEW_UNSET(&scratch, places, loader->kept * omp_get_max_threads());
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < host.rows; row++) {
        int64_t *place = places + loader->kept * omp_get_thread_num();
        for (int64_t at = host.offsets[row]; at < host.offsets[row + 1]; at++) {
            const int32_t column = host.columns[at];
            if (column < loader->kept)
                place[column] = at;
            else
                host.values[place[loader->kept_of[column]]] += host.values[at];
        }
    }
    if (device->shares_host_memory)
        return CA_OK;
    return ca_upload(device, slab.x.values, host.values, host.nonzeros * sizeof *host.values);
}

ca_status ca_loaded_keep_genes(const ca_loaded *loaded) {
    CA_ARENA(scratch, loaded->loader->context->error);
    const int64_t cols = ca_slabs_cols(loaded->slabs), kept = loaded->loader->kept;
    if (cols == kept)
        return CA_OK;
    int32_t *new_column;
    CA_NEW_UNSET(&scratch, new_column, cols);
    for (int32_t column = 0; column < cols; column++)
        new_column[column] = column < kept ? column : -1;
    ca_slabs_change(loaded->slabs, add_repeats, loaded->loader);
    return ca_slabs_select(loaded->slabs, new_column, kept);
}
