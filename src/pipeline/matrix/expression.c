#include "pipeline/matrix/expression.h"

#include "pipeline/matrix/detection.h"
#include "pipeline/matrix/fit_sample.h"
#include "pipeline/matrix/loading.h"

#include <float.h>
#include <inttypes.h>

static const ca_option expression_options[] = {
    {"total-genes", CA_CHOICE, offsetof(ca_expression_settings, total_genes), "shared|all",
     "shared",
     .help = "The genes whose total a cell is scaled by: those in all files, or all of its file's"},
    {"fit-cells", CA_INTEGER, offsetof(ca_expression_settings, fit_cells), "N", "50000",
     "Of more cells, sample about this many to fit genes, components and models on; 0 takes all",
     .most = 1e10},
};

const ca_option_group ca_expression_options =
    CA_OPTION_GROUP("Input", expression_options, ca_expression_settings);

static ca_status detect_usable(ca_run *run, const ca_studies *studies, const double *facts,
                               ca_values *values) {
    ca_detected detected;
    CA_TRY(ca_detect_values(run, studies, facts, &detected));
    if (detected.scaled)
        return ca_fail(run->context->error,
                       "%s: '%s' has %s, so it is scaled; give --layer a matrix of "
                       "counts, CPM or log1p values",
                       detected.scaled->path, detected.scaled->layer.name, detected.sign);
    for (int64_t at = 0; at < detected.lines.count; at++)
        ca_progress_note(run->context->progress, "%s", detected.lines.items[at]);
    *values = detected.values;
    return CA_OK;
}

static ca_status make_linear(ca_error *error, ca_slabs *slabs, const ca_values *values) {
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

static ca_status share_empty_cells(ca_run *run, const ca_studies *studies, const double *facts,
                                   ca_expression *expression) {
    CA_ARENA(scratch, run->context->error);
    bool *own;
    ca_received all;
    CA_NEW_UNSET(&scratch, own, studies->cells.count);
    for (int64_t cell = 0; cell < studies->cells.count; cell++)
        own[cell] = ca_linear_sum(facts + cell * CA_ROW_FACTS, expression->kinds[cell], true) == 0;
    CA_TRY(ca_comm_gather(run->context->comm, run->arena, own, studies->cells.count, CA_ALL_RANKS,
                          &all));
    expression->is_empty = all.data;
    int64_t empty = 0;
    for (int64_t cell = 0; cell < studies->cells.total; cell++)
        empty += expression->is_empty[cell] && !ca_is_excluded(studies, cell);
    if (empty)
        ca_progress_note(run->context->progress, "%" PRId64 " cells have no counts in these genes",
                         empty);
    json_object_set_new(run->record, "empty_cells", json_integer(empty));
    return CA_OK;
}

/* `coverage` is, for each file, the share of a whole cell's total that its cells' totals are. */
static ca_status scale_cells(ca_run *run, const ca_studies *studies, const double *coverage,
                             ca_expression *expression) {
    CA_ARENA(scratch, run->context->error);
    float *factors;
    CA_NEW_UNSET(&scratch, factors, studies->cells.count);
    for (int64_t at = 0; at < studies->file_count; at++) {
        const ca_study_file *file = &studies->files[at];
        const ca_share part = ca_study_part(file, studies->cells);
        for (int64_t row = part.first; row < part.first + part.count; row++) {
            const int64_t cell = file->first + row - studies->cells.first;
            const double total = expression->totals[cell] /= coverage ? coverage[at] : 1;
            if (total != 0 && !(total < FLT_MAX && CA_TARGET_TOTAL / total < FLT_MAX))
                return ca_fail(scratch.error, "%s: cell %" PRId64 " has an impossible total of %g",
                               file->path, row + 1, total);
            factors[cell] = total > 0 ? (float)(CA_TARGET_TOTAL / total) : 0;
        }
    }
    return ca_slabs_map(expression->values, CA_MAP_LOG1P, factors);
}

static ca_status read_normalized(ca_run *run, const ca_studies *studies, const ca_load_plan *plan,
                                 ca_total_genes total_genes, const double *coverage,
                                 ca_expression *expression) {
    CA_ARENA(scratch, run->context->error);
    ca_loaded loaded;
    ca_values values;
    CA_TRY(ca_load_rows(run, &scratch, studies, plan, &loaded));
    CA_TRY(detect_usable(run, studies, loaded.facts, &values));
    CA_TRY(make_linear(scratch.error, loaded.slabs, &values));
    CA_TRY(ca_loaded_keep_genes(&loaded));
    expression->values = loaded.slabs;
    expression->least = values.least;
    expression->kinds = values.kinds;
    CA_NEW_UNSET(run->arena, expression->totals, studies->cells.count);
    for (int64_t cell = 0; cell < studies->cells.count; cell++)
        expression->totals[cell] = ca_linear_sum(
            loaded.facts + cell * CA_ROW_FACTS, values.kinds[cell], total_genes == CA_TOTAL_SHARED);
    CA_TRY(share_empty_cells(run, studies, loaded.facts, expression));
    return scale_cells(run, studies, coverage, expression);
}

static void note_matrix(ca_progress *progress, const ca_study_file *file, const ca_gene_map *map) {
    if (file->layer_reason)
        ca_progress_note(progress, "%s: reading '%s', as %s", file->path, file->layer.name,
                         file->layer_reason);
    if (map->column)
        ca_progress_note(progress, "%s: matching genes by the column '%s'", file->path,
                         map->column);
    if (map->by_aliases)
        ca_progress_note(progress, "%s: matching genes by the model's second names", file->path);
    if (map->others)
        ca_progress_note(progress, "%s: leaving out %" PRId64 " features that are not genes",
                         file->path, map->others);
    if (map->repeats)
        ca_progress_note(progress, "%s: summing %" PRId64 " repeats of gene names", file->path,
                         map->repeats);
}

/* Of a cohort's files, one that is read like the one before it gets no notes of its own. */
static bool is_like_previous(const ca_studies *studies, int64_t at, const ca_gene_map *map) {
    const ca_study_file *file = &studies->files[at];
    return at > 0 && studies->file_count > CA_NOTED_FILES &&
           g_strcmp0(file->layer_reason, file[-1].layer_reason) == 0 &&
           g_strcmp0(map->column, map[-1].column) == 0 && map->by_aliases == map[-1].by_aliases &&
           map->others == map[-1].others && map->repeats == map[-1].repeats;
}

static void report_matrix(ca_run *run, const ca_studies *studies, int64_t at,
                          const ca_gene_map *map) {
    const ca_study_file *file = &studies->files[at];
    if (!is_like_previous(studies, at, map))
        note_matrix(run->context->progress, file, map);
    else if (!is_like_previous(studies, at - 1, map - 1) &&
             (file->layer_reason || map->column || map->by_aliases || map->others || map->repeats))
        ca_progress_note(run->context->progress,
                         "and so for the files after it; run.json has each");
    json_object_update_new(json_array_get(json_object_get(run->record, "files"), at),
                           json_pack("{ss sI ss? sI sI sI}", "layer", file->layer.name, "features",
                                     (json_int_t)file->layer.genes.rows, "gene_column", map->column,
                                     "matched_genes", (json_int_t)map->matched, "repeated_genes",
                                     (json_int_t)map->repeats, "other_features",
                                     (json_int_t)map->others));
}

ca_status ca_expression_sample(ca_arena *arena, const ca_expression *expression, ca_share cells,
                               const int32_t *group_of, int32_t **own) {
    CA_NEW_UNSET(arena, *own, cells.count);
    for (int64_t row = 0; row < cells.count; row++)
        (*own)[row] = expression->sample[row] < 0 ? -1 : group_of[cells.first + row];
    return CA_OK;
}

static ca_status draw_sample(ca_run *run, const ca_studies *studies, int64_t wanted,
                             ca_expression *expression) {
    const ca_share cells = studies->cells;
    CA_TRY(ca_fit_sample(run->arena, studies, run->context->seed, wanted, &expression->is_sampled));
    CA_NEW_UNSET(run->arena, expression->sample, cells.count);
    for (int64_t row = 0; row < cells.count; row++)
        expression->sample[row] = expression->is_sampled[cells.first + row] ? 0 : -1;
    return CA_OK;
}

static void note_sample(ca_run *run, const ca_studies *studies, const ca_expression *expression) {
    const ca_share cells = studies->cells;
    int64_t sampled = 0, included = 0;
    for (int64_t at = 0; at < studies->file_count; at++)
        included += studies->files[at].included;
    for (int64_t cell = 0; cell < cells.total; cell++)
        sampled += expression->is_sampled[cell];
    if (sampled < included)
        ca_progress_note(run->context->progress,
                         "fitting on %" PRId64 " of %" PRId64 " cells; see --fit-cells", sampled,
                         included);
    json_object_set_new(run->record, "sampled_cells", json_integer(sampled));
}

ca_status ca_expression_join(ca_run *run, const ca_studies *studies,
                             const ca_expression_settings *settings, ca_expression *expression) {
    CA_ARENA(scratch, run->context->error);
    ca_gene_map *maps;
    CA_NEW(&scratch, maps, studies->file_count);
    CA_TRY(ca_genes_join(run, studies, &expression->genes, &expression->aliases, maps));
    const ca_study_file *narrowest = studies->files;
    for (int64_t at = 0; at < studies->file_count; at++) {
        report_matrix(run, studies, at, &maps[at]);
        if (studies->files[at].layer.genes.rows < narrowest->layer.genes.rows)
            narrowest = &studies->files[at];
    }
    if (studies->file_count > 1)
        ca_progress_note(run->context->progress,
                         "the files share %" PRId64 " genes; %s has the fewest, %" PRId64,
                         expression->genes.count, narrowest->path, narrowest->layer.genes.rows);
    json_object_set_new(run->record, "shared_genes", json_integer(expression->genes.count));
    CA_TRY(draw_sample(run, studies, settings->fit_cells, expression));
    note_sample(run, studies, expression);
    expression->only_to_fit = settings->only_to_fit;
    const ca_load_plan plan = {maps, expression->genes.count, .needed = expression->sample,
                               .is_narrowed = settings->only_to_fit};
    return read_normalized(run, studies, &plan, settings->total_genes, NULL, expression);
}

static void mark_measured(const ca_study_file *file, const ca_gene_map *map, bool *measured) {
    for (int64_t column = 0; column < file->layer.genes.rows; column++)
        if (map->gene_of[column] >= 0)
            measured[map->gene_of[column]] = true;
}

/* Those genes' share of a mean reference cell. */
static double coverage_of(const ca_reference_genes *reference, const bool *measured) {
    double coverage = 0;
    for (int64_t gene = 0; reference->shares && gene < reference->genes.count; gene++)
        coverage += measured[gene] ? reference->shares[gene] : 0;
    return coverage;
}

static ca_status name_kept_genes(ca_arena *arena, const ca_reference_genes *reference,
                                 ca_names *names) {
    *names = reference->genes;
    if (!reference->kept)
        return CA_OK;
    names->count = reference->kept_count;
    CA_NEW_UNSET(arena, names->items, names->count);
    for (int64_t at = 0; at < names->count; at++)
        names->items[at] = reference->genes.items[reference->kept[at]];
    return CA_OK;
}

/* A report draws its map from these cells, and so needs no pass over the others. */
enum { QUERY_SAMPLE = 50000 };

ca_status ca_expression_match(ca_run *run, const ca_studies *studies,
                              const ca_reference_genes *reference, ca_expression *expression,
                              bool **measured) {
    const int64_t genes = reference->genes.count;
    const bool by_shared = reference->total_genes == CA_TOTAL_SHARED;
    ca_gene_map *maps;
    CA_NEW(run->arena, maps, studies->file_count);
    CA_NEW(run->arena, *measured, studies->file_count * genes);
    CA_TRY(name_kept_genes(run->arena, reference, &expression->genes));
    for (int64_t at = 0; at < studies->file_count; at++) {
        const ca_study_file *file = &studies->files[at];
        CA_TRY(ca_genes_match(run, studies, file, reference->genes, reference->aliases, &maps[at]));
        mark_measured(file, &maps[at], *measured + at * genes);
        if (by_shared && !(coverage_of(reference, *measured + at * genes) > 0))
            return ca_fail(run->context->error,
                           "%s: it has none of the genes that the reference expresses", file->path);
        report_matrix(run, studies, at, &maps[at]);
        if (studies->file_count <= CA_NOTED_FILES)
            ca_progress_note(run->context->progress,
                             "%s: has %" PRId64 " of the model's %" PRId64 " genes", file->path,
                             maps[at].matched, genes);
    }
    expression->maps = maps;
    return CA_OK;
}

ca_status ca_expression_read(ca_run *run, const ca_studies *studies,
                             const ca_reference_genes *reference, const bool *measured,
                             ca_expression *expression) {
    CA_ARENA(scratch, run->context->error);
    const int64_t genes = reference->genes.count;
    const bool by_shared = reference->total_genes == CA_TOTAL_SHARED;
    double *coverage;
    CA_NEW(&scratch, coverage, studies->file_count);
    for (int64_t at = 0; at < studies->file_count; at++)
        coverage[at] = coverage_of(reference, measured + at * genes);
    CA_TRY(draw_sample(run, studies, QUERY_SAMPLE, expression));
    const ca_load_plan plan = {expression->maps,
                               genes,
                               reference->kept,
                               reference->kept_count,
                               .needed = expression->sample,
                               .types = reference->types};
    return read_normalized(run, studies, &plan, reference->total_genes, by_shared ? coverage : NULL,
                           expression);
}
