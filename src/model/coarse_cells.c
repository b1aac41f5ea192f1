#include "model/coarse_cells.h"

#include "base/order.h"

#include <math.h>
#include <string.h>

static bool is_on_panel(const ca_placed_cells *placed, int64_t cell) {
    return placed->is_panel[placed->cells.coverage.set_of[cell]];
}

static void mark_above(const ca_taxonomy *taxonomy, int32_t node, int64_t mark, int64_t *marks) {
    while (node > CA_ROOT)
        marks[node = taxonomy->parent[node]] = mark;
}

ca_status ca_find_coarse_cells(const ca_placed_cells *placed, const ca_taxonomy *taxonomy,
                               bool *is_coarse, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t cells = placed->cells.cells.total, batches = placed->cells.batches;
    const int32_t *node_of = placed->node_of;
    int64_t *marks, *starts, *order;
    CA_NEW(&scratch, marks, taxonomy->ids.count);
    for (int on_panel = 0; on_panel < 2; on_panel++) {
        for (int64_t cell = 0; cell < cells; cell++)
            if (is_on_panel(placed, cell) == on_panel)
                mark_above(taxonomy, node_of[cell], -1, marks);
        for (int64_t cell = 0; cell < cells; cell++)
            if (is_on_panel(placed, cell) == on_panel)
                is_coarse[cell] = node_of[cell] >= 0 && marks[node_of[cell]];
    }
    CA_TRY(ca_list_by_group(&scratch, placed->cells.batch_of, cells, batches, &starts, &order));
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int64_t at = starts[batch]; at < starts[batch + 1]; at++)
            mark_above(taxonomy, node_of[order[at]], batch + 1, marks);
        for (int64_t at = starts[batch]; at < starts[batch + 1]; at++)
            if (is_coarse[order[at]] && marks[node_of[order[at]]] == batch + 1)
                is_coarse[order[at]] = false;
    }
    return CA_OK;
}

typedef struct {
    int32_t type, is_misfit;
} choice;

static choice choose(const ca_hierarchy *hierarchy, int32_t node, ca_probabilities row,
                     float novelty) {
    return (choice){ca_likeliest_type(hierarchy, node, true, row),
                    novelty > ca_classify_defaults.coarse.misfit_novelty ||
                        ca_node_probability(hierarchy, node, row) < 0.5};
}

static ca_status keep_guesses(const int32_t *coarse_node_of, int64_t rows, int64_t types,
                              const float *probabilities, ca_first_guesses *guesses) {
    guesses->types = types;
    for (int64_t row = 0; row < rows; row++)
        guesses->count += coarse_node_of[row] >= 0;
    CA_NEW_UNSET(guesses->arena, guesses->rows, guesses->count);
    CA_NEW_UNSET(guesses->arena, guesses->nodes, guesses->count);
    CA_NEW_UNSET(guesses->arena, guesses->probabilities, guesses->count * types);
    for (int64_t row = 0, at = 0; row < rows; row++)
        if (coarse_node_of[row] >= 0) {
            memcpy(guesses->probabilities + at * types, probabilities + row * types,
                   (size_t)types * sizeof *probabilities);
            guesses->nodes[at] = coarse_node_of[row];
            guesses->rows[at++] = row;
        }
    return CA_OK;
}

/*
 * Misfits may only look new, as a donor's cells can. So their type gives back the share that the
 * first guess had for the types below it.
 */
static void give_back(const ca_model *model, int64_t own, int64_t first_types, const float *first,
                      float *later) {
    const float whole = later[own];
    for (int64_t type = 0; type < first_types; type++)
        if (ca_taxonomy_contains(&model->taxonomy, model->label_nodes[own],
                                 model->label_nodes[type])) {
            later[type] += whole * first[type];
            later[own] = fmaxf(later[own] - whole * first[type], 0);
        }
}

void ca_first_guesses_blend(const ca_first_guesses *guesses, const ca_model *model,
                            float *probabilities) {
    const int64_t types = model->labels.count;
    for (int64_t at = 0; at < guesses->count; at++) {
        const float *first = guesses->probabilities + at * guesses->types;
        float *later = probabilities + guesses->rows[at] * types;
        for (int64_t type = guesses->types; type < types; type++)
            if (model->label_nodes[type] == guesses->nodes[at])
                give_back(model, type, guesses->types, first, later);
        for (int64_t type = 0; type < types; type++)
            later[type] = (later[type] + (type < guesses->types ? first[type] : 0)) / 2;
    }
}

static ca_status choose_all(const ca_context *context, ca_arena *arena, const ca_trained *first,
                            const ca_cells_to_label *asked, const int32_t *coarse_node_of,
                            const ca_model *model, choice **all, ca_first_guesses *guesses) {
    CA_ARENA(scratch, context->error);
    const ca_share cells = asked->cells;
    ca_predictions predictions = {0};
    choice *own;
    ca_hierarchy hierarchy;
    CA_TRY(ca_hierarchy_new(&scratch, model, &hierarchy));
    CA_TRY(ca_probabilities_new(&scratch, cells.count, model->labels.count, !first->families,
                                &predictions.probabilities));
    CA_NEW_UNSET(&scratch, predictions.calls, cells.count);
    CA_NEW(&scratch, own, cells.count);
    CA_TRY(ca_predict(context, first, asked, &predictions));
    for (int64_t row = 0; row < cells.count; row++)
        if (coarse_node_of[cells.first + row] >= 0)
            own[row] = choose(&hierarchy, coarse_node_of[cells.first + row],
                              ca_probabilities_row(predictions.probabilities, row),
                              predictions.calls[row].novelty);
    if (guesses->arena)
        CA_TRY(keep_guesses(coarse_node_of + cells.first, cells.count, first->fitted->types,
                            predictions.probabilities.values, guesses));
    ca_received received;
    CA_TRY(ca_comm_gather(context->comm, arena, own, cells.count * (int64_t)sizeof *own,
                          CA_ALL_RANKS, &received));
    *all = received.data;
    return CA_OK;
}

typedef struct {
    int64_t cells, misfits;
    int32_t type; /* of its misfits, counting from 1, once they have one */
} tally;

static int32_t type_of_misfit(ca_model *model, int64_t most, int32_t node, tally *own,
                              int32_t otherwise) {
    if (!own->type &&
        own->misfits >= ca_max(ca_classify_defaults.coarse.fewest_misfits,
                               own->cells / ca_classify_defaults.coarse.misfits_one_in) &&
        model->labels.count < most) {
        own->type = (int32_t)++model->labels.count;
        model->label_nodes[own->type - 1] = node;
        model->labels.items[own->type - 1] = model->taxonomy.names.items[node];
    }
    return own->type ? own->type - 1 : otherwise;
}

ca_status ca_settle_coarse_cells(const ca_context *context, const ca_trained *first,
                                 const ca_cells_to_label *asked, const ca_placed_cells *placed,
                                 int32_t *type_of, ca_model *model, ca_first_guesses *guesses) {
    CA_ARENA(scratch, context->error);
    const int64_t cells = asked->cells.total;
    const int64_t most = first->families ? CA_MOST_TYPES : CA_MOST_SWARM_TYPES;
    const int32_t *node_of = placed->node_of;
    int32_t *coarse_node_of;
    choice *choices;
    tally *tallies;
    CA_NEW_UNSET(&scratch, coarse_node_of, cells);
    CA_NEW(&scratch, tallies, model->taxonomy.ids.count);
    for (int64_t cell = 0; cell < cells; cell++)
        coarse_node_of[cell] = type_of[cell] < 0 ? node_of[cell] : -1;
    for (int32_t type = 0; type < model->labels.count; type++)
        tallies[model->label_nodes[type]].type = type + 1;
    CA_TRY(choose_all(context, &scratch, first, asked, coarse_node_of, model, &choices, guesses));
    for (int64_t cell = 0; cell < cells; cell++)
        if (coarse_node_of[cell] >= 0) {
            choices[cell].is_misfit &= !is_on_panel(placed, cell);
            tallies[node_of[cell]].cells += !is_on_panel(placed, cell);
            tallies[node_of[cell]].misfits += choices[cell].is_misfit;
        }
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t node = coarse_node_of[cell];
        if (node < 0)
            continue;
        type_of[cell] = choices[cell].is_misfit
                            ? type_of_misfit(model, most, node, &tallies[node], choices[cell].type)
                            : choices[cell].type;
        model->label_cells[type_of[cell]]++;
    }
    return CA_OK;
}
