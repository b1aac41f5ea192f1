#include "annotate/consensus.h"
#include "annotate/groups_table.h"
#include "output/cells.h"

static bool names_a_node(ca_names names, const char *text) {
    return ca_names_find((ca_names){names.items + 1, names.count - 1}, text) >= 0;
}

ca_status ca_label_names(ca_arena *arena, ca_names nodes, ca_names *names) {
    const char *unknown = "unknown";
    while (names_a_node(nodes, unknown))
        CA_FORMAT(arena, unknown, "%s (new)", unknown);
    names->count = nodes.count;
    CA_NEW_UNSET(arena, names->items, nodes.count);
    for (int64_t node = 0; node < nodes.count; node++)
        names->items[node] = node == CA_ROOT ? unknown : nodes.items[node];
    return CA_OK;
}

static ca_status name_labels(ca_run *run, ca_arena *arena, ca_names nodes, ca_names *names) {
    CA_TRY(ca_label_names(arena, nodes, names));
    if (names_a_node(nodes, "unknown"))
        ca_progress_note(run->context->progress,
                         "the model has a label 'unknown', so cells of no known type are '%s'",
                         names->items[CA_ROOT]);
    json_object_set_new(run->record, "unknown_label", json_string(names->items[CA_ROOT]));
    return CA_OK;
}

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

ca_status ca_output_labelling(ca_run *run, ca_output *output, const ca_dataset *dataset,
                              const ca_model *model, const ca_labelling *labelling,
                              const ca_groups *clusters) {
    CA_ARENA(scratch, run->context->error);
    const ca_taxonomy *taxonomy = &model->taxonomy;
    const int32_t levels = ca_taxonomy_levels(taxonomy);
    const int64_t cells = run->context->comm->rank == 0 ? dataset->cells.total : 0;
    ca_names names;
    ca_cell_column *columns;
    int64_t count = 0;
    CA_TRY(name_labels(run, &scratch, taxonomy->names, &names));
    CA_NEW(&scratch, columns,
           8 + CA_FEATURES + levels + 2 * CA_TERM_COLUMNS + CA_CONSENSUS_COLUMNS);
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
        const ca_cell_nodes nodes = {taxonomy, names, labelling->node};
        CA_TRY(ca_output_consensus(run, output, dataset, clusters, nodes, columns + count));
        count += CA_CONSENSUS_COLUMNS;
    }
    if (labelling->evidence)
        CA_TRY(
            add_evidence(run->context->comm, &scratch, dataset->cells, labelling, columns, &count));
    const ca_cell_matrix matrix = {"probabilities", labelling->probabilities, model->labels.count,
                                   model->labels};
    return ca_output_cells(run->context, output, dataset, columns, count, &matrix, true);
}
