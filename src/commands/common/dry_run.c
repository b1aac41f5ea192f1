#include "commands/common/dry_run.h"

#include "device/csr.h"

#include <math.h>

/* Depth differs between the batches of a file, so its rows are sampled in several places. */
enum { PLACES = 32, PLACE_ROWS = 16, MOST_RANKS = 256 };

typedef struct {
    const ca_gene_map *map;
    const bool *is_kept; /* by gene */
    double rows, nonzeros, kept, bytes, bytes_held;
} sample;

static ca_status count_rows(void *taker, ca_csr block, ca_arena *memory) {
    sample *self = taker;
    ca_packed_csr packed;
    CA_TRY(ca_csr_pack(memory, block, &packed));
    self->rows += (double)block.rows;
    self->nonzeros += (double)block.nonzeros;
    self->bytes += (double)ca_csr_bytes(block);
    self->bytes_held += (double)(packed.bytes ? packed.bytes : ca_csr_bytes(block));
    for (int64_t at = 0; at < block.nonzeros; at++) {
        const int32_t gene = self->map->gene_of[block.columns[at]];
        self->kept += gene >= 0 && self->is_kept[gene];
    }
    return CA_OK;
}

static ca_status sample_file(const ca_study_file *file, sample found, ca_workload *load) {
    const ca_layer *layer = &file->layer;
    const int64_t places =
        layer->seeks_rows ? ca_min(PLACES, ca_div_up(file->cells, PLACE_ROWS)) : 1;
    for (int64_t place = 0; place < places; place++) {
        const int64_t first = file->cells * place / places;
        const ca_row_request request = {first,
                                        ca_min(file->cells - first, PLACES * PLACE_ROWS / places),
                                        .take = count_rows, .taker = &found};
        CA_TRY(layer->read(layer, &request));
    }
    const double scale = (double)file->cells / found.rows;
    const double stored = scale * found.nonzeros * CA_ENTRY_BYTES;
    load->nonzeros += scale * found.kept;
    load->matrix_bytes += scale * found.kept * CA_ENTRY_BYTES * found.bytes_held / found.bytes;
    load->read_at_once = fmax(load->read_at_once, layer->seeks_rows ? 0 : stored);
    load->stored += stored;
    return CA_OK;
}

static ca_status measure_matrix(const ca_dataset *dataset, const ca_expression *expression,
                                ca_error *error, ca_workload *load) {
    CA_ARENA(scratch, error);
    const ca_reference_genes *reference = load->stages->reference;
    const int32_t *kept = reference ? reference->kept : NULL;
    const int64_t genes = kept ? reference->kept_count : expression->genes.count;
    bool *is_kept;
    CA_NEW(&scratch, is_kept, expression->genes.count);
    for (int64_t at = 0; at < genes; at++)
        is_kept[kept ? kept[at] : at] = kept || !reference || reference->shares[at] > 0;
    for (int64_t at = 0; at < dataset->file_count; at++)
        CA_TRY(sample_file(&dataset->files[at], (sample){&expression->maps[at], .is_kept = is_kept},
                           load));
    load->genes = (double)genes;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        load->sampled += expression->is_sampled[cell];
    return CA_OK;
}

static double count_annotations(const ca_dataset *dataset) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int64_t label = dataset->label_of[cell], batch = dataset->batch_of[cell];
        if (label >= 0 && batch >= 0)
            g_hash_table_add(seen, GSIZE_TO_POINTER(1 + batch * dataset->labels.count + label));
    }
    return g_hash_table_size(seen);
}

ca_status ca_run_estimate(ca_run *run, const ca_dataset *dataset, const ca_planned_stages *stages) {
    const ca_context *context = run->context;
    ca_workload load = {
        stages, (double)dataset->cells.total, .batches = (double)dataset->batches.count,
        .types = (double)(stages->reference ? stages->reference->types : dataset->labels.count),
        .budget = (double)context->device->host_room};
    ca_expression joined;
    int64_t given = 0;
    if (stages->join)
        CA_TRY(ca_expression_plan(context, run->arena, dataset, stages->join, &joined));
    if (stages->embed && stages->embed->given)
        CA_TRY(ca_dataset_embedding_width(dataset, stages->embed->given, &given, context->error));
    load.given_dimensions = (double)given;
    if (stages->join || stages->matched)
        CA_TRY(measure_matrix(dataset, stages->join ? &joined : stages->matched, context->error,
                              &load));
    load.annotations = count_annotations(dataset);
    CA_TRY(ca_comm_barrier(context->comm));
    ca_progress_note(context->progress,
                     "dry run: found no fault in the options, the inputs or the output's place");
    g_string_assign(run->result, "ranks\tmib_for_each_rank\n");
    const int64_t most = ca_min(MOST_RANKS, ca_div_up(dataset->cells.total, CA_TILE));
    for (int ranks = 1; ranks <= most; ranks *= 2)
        g_string_append_printf(run->result, "%d\t%.0f\n", ranks,
                               ceil(ca_peak_bytes(&load, ranks) / (1 << 20)));
    return CA_OK;
}
