#include "annotate/tables.h"

#include "io/table.h"

enum { NEAREST_TYPES = 3 };

static ca_status add_terms(ca_arena *arena, const ca_model *model, const ca_labelling *labelling,
                           int64_t cells, ca_cell_column *columns, int64_t *count) {
    CA_ARENA(scratch, arena->error);
    int32_t *best;
    CA_NEW_UNSET(&scratch, best, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        best[cell] = model->label_nodes[labelling->best[cell]];
    CA_TRY(
        ca_term_columns(arena, &model->taxonomy, "term", labelling->node, cells, columns, count));
    return ca_term_columns(arena, &model->taxonomy, "best_term", best, cells, columns, count);
}

static ca_status add_evidence(ca_comm *comm, ca_arena *arena, ca_share cells,
                              const ca_labelling *labelling, ca_cell_column *columns,
                              int64_t *count) {
    CA_ARENA(scratch, arena->error);
    float *own;
    CA_NEW_UNSET(&scratch, own, cells.count);
    for (int feature = CA_ONE + 1; feature <= CA_DIFFERENCE; feature++) {
        ca_received all;
        for (int64_t row = 0; row < cells.count; row++)
            own[row] =
                labelling->evidence[row].of[CA_ONE] ? labelling->evidence[row].of[feature] : NAN;
        CA_TRY(ca_comm_gather(comm, arena, own, cells.count * (int64_t)sizeof *own, 0, &all));
        columns[*count] = (ca_cell_column){.numbers = all.data, .not_in_table = true};
        CA_FORMAT(arena, columns[(*count)++].name, "evidence_%s", ca_feature_names[feature]);
    }
    return CA_OK;
}

static ca_status write_cells(const ca_context *context, ca_output *output,
                             const ca_annotated *annotated, const ca_groups *clusters) {
    CA_ARENA(scratch, context->error);
    const ca_dataset *dataset = annotated->query.dataset;
    const ca_model *model = annotated->model;
    const ca_labelling *labelling = &annotated->labelling;
    const ca_taxonomy *taxonomy = &model->taxonomy;
    const ca_names names = annotated->names;
    const int32_t levels = ca_taxonomy_levels(taxonomy);
    const int64_t cells = context->comm->rank == 0 ? dataset->cells.total : 0;
    ca_cell_column *columns;
    int64_t count = 0;
    CA_NEW(&scratch, columns, 10 + CA_FEATURES + levels + 2 * CA_TERM_COLUMNS);
    columns[count++] = (ca_cell_column){"label", names, .codes = labelling->node};
    columns[count++] = (ca_cell_column){"best_label", model->labels, .codes = labelling->best};
    columns[count++] = (ca_cell_column){"confidence", .numbers = labelling->confidence};
    columns[count++] = (ca_cell_column){"novelty", .numbers = labelling->novelty};
    columns[count++] = (ca_cell_column){"reason", ca_reason_names, .codes = labelling->reason};
    columns[count] = (ca_cell_column){"group", .codes = labelling->groups.group_of};
    CA_TRY(ca_group_names(&scratch, &labelling->groups, &columns[count++].categories));
    columns[count++] = (ca_cell_column){"shift", .numbers = labelling->shift};
    if (levels > 1)
        columns[count++] = (ca_cell_column){"node", taxonomy->ids, .codes = labelling->node};
    for (int32_t level = 1; levels > 1 && level <= levels; level++) {
        columns[count].categories = names;
        CA_FORMAT(&scratch, columns[count].name, "level%d", level);
        CA_TRY(ca_taxonomy_lift(&scratch, taxonomy, labelling->node, cells, level,
                                &columns[count++].codes));
    }
    CA_TRY(add_terms(&scratch, model, labelling, cells, columns, &count));
    if (clusters->group_of) {
        columns[count++] =
            (ca_cell_column){"cluster", clusters->names, .codes = clusters->group_of};
        columns[count++] = (ca_cell_column){"cluster_label", .categories = names};
        if (context->comm->rank == 0)
            CA_TRY(ca_output_consensus(&scratch, output, annotated, clusters,
                                       &columns[count - 1].codes));
    }
    if (labelling->evidence)
        CA_TRY(add_evidence(context->comm, &scratch, dataset->cells, labelling, columns, &count));
    ca_probabilities probabilities = labelling->probabilities;
    if (probabilities.types && model->labels.count <= CA_MOST_DENSE_TYPES)
        CA_TRY(ca_probabilities_of_all(&scratch, probabilities, dataset->cells.count,
                                       model->labels.count, &probabilities));
    const ca_cell_matrix matrix = {"probabilities", probabilities.values, probabilities.width,
                                   model->labels, probabilities.types};
    return ca_output_cells(context, output, dataset, columns, count, &matrix, true);
}

/* Two fields: the commonest of the cells' values, and how many cells have each. */
static ca_status write_commonest(ca_table_writer *table, const int64_t *cells, int64_t count,
                                 ca_groups values, int64_t most, ca_error *error) {
    CA_ARENA(scratch, error);
    g_autoptr(GString) names = g_string_new("");
    g_autoptr(GString) counts = g_string_new("");
    double *keys;
    int64_t *order;
    CA_NEW(&scratch, keys, values.names.count);
    CA_NEW_UNSET(&scratch, order, values.names.count);
    for (const int64_t *cell = cells; cell < cells + count; cell++)
        if (values.group_of[*cell] >= 0)
            keys[values.group_of[*cell]]--;
    ca_order_rising(keys, values.names.count, order);
    for (int64_t at = 0; at < ca_min(most, values.names.count) && keys[order[at]] < 0; at++) {
        g_string_append_printf(names, "%s%s", at ? "; " : "", values.names.items[order[at]]);
        g_string_append_printf(counts, "%s%.0f", at ? "; " : "", -keys[order[at]]);
    }
    ca_table_text(table, names->str);
    ca_table_text(table, counts->str);
    return CA_OK;
}

static void write_markers(ca_table_writer *table, const ca_model *model, const ca_marker_set *set) {
    g_autoptr(GString) text = g_string_new("");
    for (int32_t at = 0; at < set->count; at++)
        g_string_append_printf(text, "%s%s", at ? "; " : "",
                               ca_gene_symbol(model->genes, model->aliases, set->items[at].gene));
    ca_table_text(table, text->str);
}

static ca_status write_groups(ca_output *output, const ca_annotated *annotated, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_dataset *dataset = annotated->query.dataset;
    const ca_model *model = annotated->model;
    const ca_labelling *labelling = &annotated->labelling;
    const ca_groups *samples = &annotated->samples;
    const ca_new_types *groups = &labelling->groups;
    const char *header[] = {"group",         "cells",         "samples", "sample_cells",
                            "nearest_types", "nearest_cells", "markers", "counts"};
    const char *path;
    ca_table_writer *table;
    ca_names names;
    int64_t *starts, *order;
    CA_TRY(ca_list_by_group(&scratch, groups->group_of, dataset->cells.total, groups->count,
                            &starts, &order));
    CA_TRY(ca_group_names(&scratch, groups, &names));
    CA_TRY(ca_output_path(output, "groups.tsv", &path));
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, CA_COUNT(header)}, &table));
    for (int64_t group = 0; group < groups->count; group++) {
        const int64_t *cells = order + starts[group], count = starts[group + 1] - starts[group];
        ca_table_text(table, names.items[group]);
        ca_table_integer(table, count);
        CA_TRY(write_commonest(table, cells, count, *samples, samples->names.count, error));
        CA_TRY(write_commonest(table, cells, count, (ca_groups){model->labels, labelling->best},
                               NEAREST_TYPES, error));
        write_markers(table, model, &groups->markers[group]);
        ca_table_integer(table, llround(annotated->group_depths[group]));
    }
    return ca_table_close(table);
}

ca_status ca_output_annotated(const ca_context *context, ca_output *output,
                              const ca_annotated *annotated, const ca_groups *clusters) {
    if (!ca_same_text(annotated->names.items[CA_ROOT], "unknown"))
        ca_progress_note(context->progress,
                         "the model has a label 'unknown', so cells of no known type are '%s'",
                         annotated->names.items[CA_ROOT]);
    CA_TRY(write_cells(context, output, annotated, clusters));
    if (context->comm->rank != 0)
        return CA_OK;
    CA_TRY(ca_output_composition(output, annotated, context->error));
    return write_groups(output, annotated, context->error);
}

static ca_status write_types(ca_output *output, ca_arena *arena, const ca_confusion *confusion) {
    const char *header[] = {"label", "cells", "precision", "recall", "f1"};
    ca_table_writer *table;
    CA_TRY(
        ca_output_table(output, arena, "types.tsv", (ca_names){header, CA_COUNT(header)}, &table));
    for (int64_t label = 0; label < confusion->labels.count; label++) {
        const ca_label_scores own = confusion->scores[label];
        ca_table_text(table, confusion->labels.items[label]);
        ca_table_integer(table, own.cells);
        ca_table_real(table, own.precision);
        ca_table_real(table, own.recall);
        ca_table_real(table, own.f1);
    }
    return ca_table_close(table);
}

static ca_status write_matrix(ca_output *output, ca_arena *arena, const ca_confusion *confusion) {
    const ca_names labels = confusion->labels;
    ca_names header = {.count = 1 + labels.count};
    CA_NEW(arena, header.items, header.count);
    for (int64_t at = 0; at < header.count; at++)
        header.items[at] = at ? labels.items[at - 1] : "true_label";
    ca_table_writer *table;
    CA_TRY(ca_output_table(output, arena, "confusion.tsv", header, &table));
    for (int64_t label = 0; label < labels.count; label++) {
        ca_table_text(table, labels.items[label]);
        for (int64_t other = 0; other < labels.count; other++)
            ca_table_integer(table, confusion->counts[label * labels.count + other]);
    }
    return ca_table_close(table);
}

static ca_status write_mistakes(ca_output *output, ca_arena *arena, const ca_confusion *confusion) {
    const char *header[] = {"true_label", "best_label", "cells", "share"};
    ca_table_writer *table;
    CA_TRY(ca_output_table(output, arena, "mistakes.tsv", CA_NAMES(header), &table));
    for (int64_t at = 0; at < confusion->mistake_count; at++) {
        const ca_mistake own = confusion->mistakes[at];
        ca_table_text(table, confusion->labels.items[own.truth]);
        ca_table_text(table, confusion->labels.items[own.predicted]);
        ca_table_integer(table, own.cells);
        ca_table_real(table, (double)own.cells / (double)confusion->scores[own.truth].cells);
    }
    return ca_table_close(table);
}

ca_status ca_output_evaluation(const ca_context *context, ca_output *output,
                               const ca_evaluation *self) {
    CA_ARENA(scratch, context->error);
    const ca_cell_column columns[] = {{"true_label", self->labels, .codes = self->truth},
                                      {"best_label", self->labels, .codes = self->predicted},
                                      {"confidence", .numbers = self->confidence},
                                      {"reason", ca_reason_names, .codes = self->reason},
                                      {"fold", self->folds.names, .codes = self->folds.group_of}};
    CA_TRY(ca_output_cells(context, output, self->tested, columns,
                           CA_COUNT(columns) - !self->folds.group_of, NULL, true));
    if (context->comm->rank != 0)
        return CA_OK;
    CA_TRY(write_types(output, &scratch, &self->confusion));
    CA_TRY(write_mistakes(output, &scratch, &self->confusion));
    if (!self->confusion.counts)
        return CA_OK;
    return write_matrix(output, &scratch, &self->confusion);
}
