#include "expression/dry_run.h"

#include "device/csr.h"
#include "expression/footprint.h"

#include <math.h>

/* Depth differs between the batches of a file, so its rows are sampled in several places. */
enum { PLACES = 32, PLACE_ROWS = 16, MOST_RANKS = 256 };

#define HEADER "ranks\tmib_for_each_rank\n"

bool ca_is_dry(const ca_run *run) {
    ca_input_settings input;
    ca_options_fill(&ca_input_options, run->values, &input);
    return input.dry_run && ca_option_find(run->command->groups, "dry-run");
}

bool ca_dry_run_has_ended(const ca_run *run) {
    return ca_is_dry(run) && g_str_has_prefix(run->result->str, HEADER);
}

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
    load->largest_file = fmax(load->largest_file, stored);
    return CA_OK;
}

static ca_status measure_matrix(const ca_run *run, const ca_dataset *dataset,
                                const ca_load_plan *plan, ca_workload *load) {
    CA_ARENA(scratch, run->context->error);
    const int64_t genes = plan->kept ? plan->kept_count : plan->genes;
    bool *is_kept;
    CA_NEW(&scratch, is_kept, plan->genes);
    for (int64_t at = 0; at < genes; at++)
        is_kept[plan->kept ? plan->kept[at] : at] = true;
    for (int64_t at = 0; at < dataset->file_count; at++)
        CA_TRY(
            sample_file(&dataset->files[at], (sample){&plan->maps[at], .is_kept = is_kept}, load));
    load->genes = (double)genes;
    for (int64_t cell = 0; plan->needed && cell < dataset->cells.count; cell++)
        load->sampled += plan->needed[cell] >= 0;
    return ca_comm_all(run->context->comm, CA_SUM, &load->sampled, 1);
}

static ca_status measure_embedding(const ca_dataset *dataset, const char *key, ca_error *error,
                                   ca_workload *load) {
    for (int64_t at = 0; at < dataset->file_count; at++) {
        CA_ARENA(scratch, error);
        const ca_source *source = dataset->files[at].source;
        float *row;
        int64_t cols;
        CA_TRY(ca_source_require(source, "embedding", source->embeddings, key));
        CA_TRY(source->read_embedding(source, &scratch, key, 0, 1, &row, &cols));
        load->given_dimensions = (double)cols;
    }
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

ca_status ca_end_if_dry(ca_run *run, const ca_dataset *dataset, const ca_load_plan *plan) {
    if (!ca_is_dry(run))
        return CA_OK;
    const ca_context *context = run->context;
    json_auto_t *options = ca_options_json(run->command->groups, run->values);
    ca_workload load = {.options = options,
                        .cells = (double)dataset->cells.total,
                        .batches = (double)dataset->batches.count,
                        .types =
                            (double)(plan && plan->types ? plan->types : dataset->labels.count),
                        .budget = (double)context->device->host_room};
    const char *embedding = json_string_value(json_object_get(load.options, "embedding"));
    if (embedding)
        CA_TRY(measure_embedding(dataset, embedding, context->error, &load));
    if (plan)
        CA_TRY(measure_matrix(run, dataset, plan, &load));
    load.annotations = count_annotations(dataset);
    CA_TRY(ca_comm_barrier(context->comm));
    ca_progress_note(context->progress,
                     "dry run: found no fault in the options, the inputs or the output's place");
    g_string_assign(run->result, HEADER);
    const int64_t most = ca_min(MOST_RANKS, ca_div_up(dataset->cells.total, CA_TILE));
    for (int ranks = 1; ranks <= most; ranks *= 2)
        g_string_append_printf(run->result, "%d\t%.0f\n", ranks,
                               ceil(ca_peak_bytes(&load, ranks) / (1 << 20)));
    return CA_FAILED;
}
