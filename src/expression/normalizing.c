#include "expression/read_steps.h"

#include "expression/expression.h"

#include <float.h>
#include <inttypes.h>

static ca_status detect_usable(const ca_context *context, ca_arena *arena,
                               const ca_dataset *dataset, const double *facts,
                               ca_detected_values *detected) {
    CA_TRY(ca_detect_values(context, arena, dataset, facts, detected));
    if (detected->scaled)
        return ca_fail(context->error,
                       "%s: '%s' has %s, so it is scaled; give --layer a matrix of "
                       "counts, CPM or log1p values",
                       detected->scaled->path, detected->scaled->layer.name, detected->sign);
    for (int64_t at = 0; at < detected->lines.count; at++)
        ca_progress_note(context->progress, "%s", detected->lines.items[at]);

    return CA_OK;
}

static ca_status undo_logarithms(ca_error *error, ca_slabs *slabs, const ca_values *values) {
    CA_ARENA(scratch, error);
    float *factors;
    bool any = false;
    CA_NEW_UNSET(&scratch, factors, ca_slabs_rows(slabs));
    for (int64_t cell = 0; cell < ca_slabs_rows(slabs); cell++) {
        factors[cell] = ca_value_kind_factor(values->kinds[cell]);
        any |= factors[cell] != 0;
    }
    return any ? ca_slabs_map(slabs, CA_MAP_EXPM1, factors) : CA_OK;
}

static ca_status share_empty_cells(const ca_context *context, ca_arena *arena,
                                   const ca_dataset *dataset, const double *facts,
                                   ca_expression *expression) {
    CA_ARENA(scratch, context->error);
    bool *own;
    ca_received all;
    CA_NEW_UNSET(&scratch, own, dataset->cells.count);
    for (int64_t cell = 0; cell < dataset->cells.count; cell++)
        own[cell] = ca_linear_sum(facts + cell * CA_ROW_FACTS, expression->kinds[cell], true) == 0;
    CA_TRY(ca_comm_gather(context->comm, arena, own, dataset->cells.count, CA_ALL_RANKS, &all));
    expression->is_empty = all.data;
    int64_t empty = 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        empty += expression->is_empty[cell] && !ca_is_excluded(dataset, cell);
    if (empty)
        ca_progress_note(context->progress, "%" PRId64 " cells have no counts in these genes",
                         empty);
    expression->empty_cells = empty;
    return CA_OK;
}

ca_status ca_make_linear(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                         const ca_loaded *loaded, ca_total_genes total_genes,
                         ca_expression *expression) {
    CA_TRY(detect_usable(context, arena, dataset, loaded->facts, &expression->detected));
    const ca_values values = expression->detected.values;
    CA_TRY(undo_logarithms(context->error, loaded->slabs, &values));
    CA_TRY(ca_loaded_keep_genes(loaded));
    expression->values = loaded->slabs;
    expression->least = values.least;
    expression->kinds = values.kinds;
    CA_NEW_UNSET(arena, expression->totals, dataset->cells.count);
    for (int64_t cell = 0; cell < dataset->cells.count; cell++)
        expression->totals[cell] =
            ca_linear_sum(loaded->facts + cell * CA_ROW_FACTS, values.kinds[cell],
                          total_genes == CA_TOTAL_SHARED);
    CA_NEW_UNSET(arena, expression->file_totals, dataset->cells.count);
    for (int64_t cell = 0; cell < dataset->cells.count; cell++)
        expression->file_totals[cell] =
            ca_linear_sum(loaded->facts + cell * CA_ROW_FACTS, values.kinds[cell], false);
    return share_empty_cells(context, arena, dataset, loaded->facts, expression);
}

double ca_part_measured(const ca_coverage *coverage, int64_t set, const float *shares) {
    double part = 0;
    for (int64_t gene = 0; gene < coverage->genes; gene++)
        part += ca_gene_set(coverage, set)[gene] ? shares[gene] : 0;
    return part;
}

ca_status ca_scale_cells(const ca_context *context, const ca_dataset *dataset,
                         const ca_coverage *coverage, const double *parts,
                         ca_expression *expression) {
    CA_ARENA(scratch, context->error);
    float *factors;
    CA_NEW_UNSET(&scratch, factors, dataset->cells.count);
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        const ca_share part = ca_study_part(file, dataset->cells);
        for (int64_t row = part.first; row < part.first + part.count; row++) {
            const int64_t cell = file->first + row - dataset->cells.first;
            const double measured = parts ? parts[coverage->set_of[file->first + row]] : 1;
            const double total = expression->totals[cell] /= measured > 0 ? measured : 1;
            if (total != 0 && !(total < FLT_MAX && CA_TARGET_TOTAL / total < FLT_MAX))
                return ca_fail(scratch.error, "%s: cell %" PRId64 " has an impossible total of %g",
                               file->path, row + 1, total);
            factors[cell] = total > 0 ? (float)(CA_TARGET_TOTAL / total) : 0;
        }
    }
    return ca_slabs_map(expression->values, CA_MAP_LOG1P, factors);
}

static void note_matrix(ca_progress *progress, const ca_study_file *file, const ca_gene_map *map) {
    if (file->layer_reason)
        ca_progress_note(progress, "%s: reading '%s', as %s", file->path, file->layer.name,
                         file->layer_reason);
    if (map->column)
        ca_progress_note(progress, "%s: matching genes by the column '%s'", file->path,
                         map->column);
    if (map->by_aliases)
        ca_progress_note(progress, "%s: matching genes by their second names", file->path);
    if (map->others)
        ca_progress_note(progress, "%s: leaving out %" PRId64 " features that are not genes",
                         file->path, map->others);
    if (map->repeats)
        ca_progress_note(progress, "%s: summing %" PRId64 " repeats of gene names", file->path,
                         map->repeats);
}

/* Of a cohort's files, one that is read like the one before it gets no notes of its own. */
static bool is_like_previous(const ca_dataset *dataset, int64_t at, const ca_gene_map *map) {
    const ca_study_file *file = &dataset->files[at];
    return at > 0 && dataset->file_count > CA_NOTED_FILES &&
           g_strcmp0(file->layer_reason, file[-1].layer_reason) == 0 &&
           g_strcmp0(map->column, map[-1].column) == 0 && map->by_aliases == map[-1].by_aliases &&
           map->others == map[-1].others && map->repeats == map[-1].repeats;
}

void ca_report_matrix(const ca_context *context, const ca_dataset *dataset, int64_t at,
                      const ca_gene_map *map) {
    const ca_study_file *file = &dataset->files[at];
    if (!is_like_previous(dataset, at, map))
        note_matrix(context->progress, file, map);
    else if (!is_like_previous(dataset, at - 1, map - 1) &&
             (file->layer_reason || map->column || map->by_aliases || map->others || map->repeats))
        ca_progress_note(context->progress, "and so for the files after it; run.json has each");
}

ca_status ca_draw_sample(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                         const ca_expression_settings *settings, const ca_assays *assays,
                         ca_expression *expression) {
    const ca_share cells = dataset->cells;
    CA_TRY(ca_fit_sample(arena, dataset, context->seed, settings, assays, &expression->is_sampled));
    CA_NEW_UNSET(arena, expression->sample, cells.count);
    for (int64_t row = 0; row < cells.count; row++)
        expression->sample[row] = expression->is_sampled[cells.first + row] ? 0 : -1;
    return CA_OK;
}
