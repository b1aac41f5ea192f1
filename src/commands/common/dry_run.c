#include "commands/common/dry_run.h"

#include "annotate/query.h"
#include "classify/settings.h"
#include "device/csr.h"

#include <math.h>

/* Depth differs between the batches of a file, so its rows are sampled in several places. */
enum { PLACES = 32, PLACE_ROWS = 16, MOST_RANKS = 256 };

typedef struct {
    const ca_gene_map *map;
    const int32_t *number_of; /* each gene's among those that are kept, or -1 */
    double *detected;         /* by that number, in cells */
    double weight;            /* the cells that a row stands for */
    double nonzeros, kept, bytes, bytes_held;
} sample;

static ca_status count_rows(void *taker, ca_csr block, ca_arena *memory) {
    sample *self = taker;
    ca_packed_csr packed;
    CA_TRY(ca_csr_pack(memory, block, &packed));
    self->nonzeros += self->weight * (double)block.nonzeros;
    self->bytes += (double)ca_csr_bytes(block);
    self->bytes_held += (double)(packed.bytes ? packed.bytes : ca_csr_bytes(block));
    for (int64_t at = 0; at < block.nonzeros; at++) {
        const int32_t gene = self->map->gene_of[block.columns[at]];
        if (gene < 0 || self->number_of[gene] < 0)
            continue;
        self->kept += self->weight;
        self->detected[self->number_of[gene]] += self->weight;
    }
    return CA_OK;
}

static ca_status sample_file(const ca_study_file *file, sample found, ca_workload *load) {
    const ca_layer *layer = &file->layer;
    const int64_t places =
        layer->seeks_rows ? ca_min(PLACES, ca_div_up(file->cells, PLACE_ROWS)) : 1;
    const int64_t rows = ca_min(file->cells, PLACES * PLACE_ROWS) / places;
    found.weight = (double)file->cells / (double)(places * rows);
    for (int64_t place = 0; place < places; place++) {
        const ca_row_request request = {file->cells * place / places, rows, .take = count_rows,
                                        .taker = &found};
        CA_TRY(layer->read(layer, &request));
    }
    const double stored = found.nonzeros * CA_ENTRY_BYTES;
    load->nonzeros += found.kept;
    load->matrix_bytes += found.kept * CA_ENTRY_BYTES * found.bytes_held / found.bytes;
    load->read_at_once = fmax(load->read_at_once, layer->seeks_rows ? 0 : stored);
    load->largest_file = fmax(load->largest_file, stored);
    load->stored += stored;
    return CA_OK;
}

/* A model reads the genes that its reference expresses or, unless it adapts, only its own. */
static ca_status number_kept_genes(ca_arena *arena, int64_t genes, int32_t **number_of,
                                   ca_workload *load) {
    const ca_model *model = load->stages->model;
    const ca_reference_genes read =
        model ? ca_genes_of_model(model, load->stages->adapts) : (ca_reference_genes){0};
    CA_NEW_NONE(arena, *number_of, genes);
    for (int64_t at = 0; at < (read.kept ? read.kept_count : genes); at++)
        if (read.kept || !model || read.shares[at] > 0)
            (*number_of)[read.kept ? read.kept[at] : at] = (int32_t)load->genes++;
    return CA_OK;
}

static ca_status measure_matrix(ca_arena *arena, const ca_dataset *dataset,
                                const ca_expression *expression, ca_workload *load) {
    int32_t *number_of;
    CA_TRY(number_kept_genes(arena, expression->genes.count, &number_of, load));
    CA_NEW(arena, load->detected, load->genes);
    for (int64_t at = 0; at < dataset->file_count; at++)
        CA_TRY(sample_file(&dataset->files[at],
                           (sample){&expression->maps[at], number_of, .detected = load->detected},
                           load));
    for (int64_t gene = 0; gene < load->genes; gene++)
        load->detected[gene] /= load->cells;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        load->sampled += expression->is_sampled[cell];
    return CA_OK;
}

/* `is_sampled` may be NULL. */
static ca_status count_groups(const ca_dataset *dataset, const bool *is_sampled, ca_error *error,
                              ca_workload *load) {
    CA_ARENA(scratch, error);
    g_autoptr(GHashTable) annotations = g_hash_table_new(NULL, NULL);
    const ca_tree_settings *tree = load->stages->tree;
    const int64_t labels = dataset->labels.count;
    const int64_t of_type = ca_max(ca_classify_defaults.fitting.least_type_sample,
                                   ca_classify_defaults.fitting.sample / ca_max(1, labels));
    int64_t *in_batch, *in_label;
    CA_NEW(&scratch, in_batch, dataset->batches.count + 1);
    CA_NEW(&scratch, in_label, labels);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int64_t label = dataset->label_of[cell], batch = dataset->batch_of[cell];
        load->largest_batch = fmax(load->largest_batch, (double)++in_batch[batch + 1]);
        load->left_out += batch < 0 || (tree && label < 0) || ca_is_excluded(dataset, cell);
        if (label >= 0 && is_sampled && is_sampled[cell])
            load->discriminant_rows += in_label[label]++ < of_type;
        if (!tree || label < 0 || batch < 0)
            continue;
        void *key = GSIZE_TO_POINTER(1 + batch * labels + label);
        const int count = GPOINTER_TO_INT(g_hash_table_lookup(annotations, key));
        g_hash_table_insert(annotations, key, GINT_TO_POINTER(count + 1));
        load->points += count < tree->group_cells;
    }
    load->annotations = g_hash_table_size(annotations);
    return CA_OK;
}

static ca_status measure(ca_run *run, const ca_dataset *dataset, const ca_planned_stages *stages,
                         ca_workload *load) {
    const ca_context *context = run->context;
    const ca_expression *expression = stages->matched;
    ca_expression joined;
    int64_t given = 0;
    ca_run_settings running;
    ca_options_fill(&ca_run_options, run->values, &running);
    *load = (ca_workload){stages,
                          (double)dataset->cells.total,
                          .batches = (double)dataset->batches.count,
                          .types = (double)(stages->types ? stages->types : dataset->labels.count),
                          .files = (double)dataset->file_count,
                          .budget = (double)context->device->host_room,
                          .threads = (double)running.hardware.threads,
                          .cores = g_get_num_processors()};
    if (stages->join) {
        CA_TRY(ca_expression_plan(context, run->arena, dataset, stages->join, &joined));
        expression = &joined;
    }
    if (stages->embed && stages->embed->given)
        CA_TRY(ca_dataset_embedding_width(dataset, stages->embed->given, &given, context->error));
    load->given_dimensions = (double)given;
    if (expression)
        CA_TRY(measure_matrix(run->arena, dataset, expression, load));
    return count_groups(dataset, expression ? expression->is_sampled : NULL, context->error, load);
}

ca_status ca_run_estimate_test(ca_run *run, const ca_dataset *reference,
                               const ca_planned_stages *stages, const ca_dataset *query,
                               const ca_planned_stages *on_query) {
    const ca_context *context = run->context;
    ca_workload load, then;
    CA_TRY(measure(run, reference, stages, &load));
    if (query)
        CA_TRY(measure(run, query, on_query, &then));
    CA_TRY(ca_comm_barrier(context->comm));
    ca_progress_note(context->progress,
                     "dry run: found no fault in the options, the inputs or the output's place");
    g_string_assign(run->result, "ranks\tmib_for_each_rank\n");
    const int64_t most = ca_min(MOST_RANKS, ca_div_up(reference->cells.total, CA_TILE));
    for (int ranks = 1; ranks <= most; ranks *= 2)
        g_string_append_printf(run->result, "%d\t%.0f\n", ranks,
                               ceil(ca_peak_bytes(&load, query ? &then : NULL, ranks) / (1 << 20)));
    return CA_OK;
}

ca_status ca_run_estimate(ca_run *run, const ca_dataset *dataset, const ca_planned_stages *stages) {
    return ca_run_estimate_test(run, dataset, stages, NULL, NULL);
}
