#include "simulate/simulate.h"

#include "base/order.h"
#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A type that is present gets this many cells, if half of the batch can pay for that. */
enum { FEWEST_CELLS = 20 };

ca_status ca_numbered_names(ca_arena *arena, const char *prefix, int64_t count, ca_names *names) {
    const int width = snprintf(NULL, 0, "%s%" PRId64, prefix, count) + 1;
    char *text;
    names->count = count;
    CA_NEW(arena, names->items, count);
    CA_NEW(arena, text, count * width);
    for (int64_t at = 0; at < count; at++, text += width) {
        snprintf(text, width, "%s%" PRId64, prefix, at + 1);
        names->items[at] = text;
    }
    return CA_OK;
}

/* Gives `cells` cells of a batch their types, in random order. Without `depths`, all are present.
 */
static ca_status deal_types(const ca_scenario *scenario, int64_t batch, const int8_t *depths,
                            int64_t cells, int32_t *type_of, ca_error *error) {
    CA_ARENA(scratch, error);
    const uint64_t usual = ca_random_key(scenario->seed, "simulated abundance");
    const uint64_t local = ca_random(ca_random_key(scenario->seed, "simulated shares"), batch);
    const uint64_t order = ca_random(ca_random_key(scenario->seed, "simulated order"), batch);
    double *running, total = 0;
    int64_t *types, present = 0, dealt = 0, seen = 0;
    CA_NEW(&scratch, running, scenario->size.types);
    CA_NEW(&scratch, types, cells);
    for (int64_t type = 0; type < scenario->size.types; type++) {
        if (depths && !depths[type])
            continue;
        const double swing = ca_random_normal(usual, type) + 0.5 * ca_random_normal(local, type);
        running[type] = total += exp(scenario->skew * swing);
        present++;
    }
    CA_REQUIRE(error, present > 0);
    const int64_t fewest = ca_min(FEWEST_CELLS, (cells / present + 1) / 2);
    const double spare = (double)(cells - fewest * present);
    for (int64_t type = 0; type < scenario->size.types; type++) {
        if (running[type] == 0)
            continue;
        const int64_t end = fewest * ++seen + llround(spare * running[type] / total);
        while (dealt < end)
            types[dealt++] = type;
    }
    ca_random_shuffle(order, types, cells, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        type_of[cell] = (int32_t)types[cell];
    return CA_OK;
}

/* The smallest clade that holds those types of `named` that the batch has. */
static ca_clade tighten(const ca_scenario *scenario, const int8_t *depths, ca_clade named) {
    while (!depths[named.first])
        named.first++;
    while (!depths[named.end - 1])
        named.end--;
    int level = CA_TAXONOMY_LEVELS;
    while (ca_clade_of(scenario, named.first, level).end < named.end)
        level--;
    return ca_clade_of(scenario, named.first, level);
}

typedef struct {
    ca_annotation *annotations;
    ca_clade *clades; /* what each stands for */
    int32_t count;
} annotation_list;

/* A group that is no run of types nests with nothing, so it stands for a run past the last type. */
static ca_clade run_of(const int8_t *groups, int32_t types, int32_t first) {
    int32_t end = first;
    while (end < types && groups[end] == groups[first])
        end++;
    const bool broken = memchr(groups + end, groups[first], (size_t)(types - end));
    return broken ? (ca_clade){types + first, types + first + 1} : (ca_clade){first, end};
}

/* Numbers a batch's groups of types by their first, lists what each stands for, and counts them. */
static int64_t group_types(const ca_scenario *scenario, int64_t batch, int64_t *group_of,
                           ca_clade *clades) {
    const int32_t types = (int32_t)scenario->size.types;
    const int8_t *depths = scenario->depths + batch * types,
                 *given = scenario->groups + batch * types;
    int64_t groups = 0;
    for (int32_t type = 0; type < types; type++) {
        if (given[type]) {
            group_of[type] = given[type] - 1;
            if (given[type] > groups)
                clades[groups++] = run_of(given, types, type);
        } else if (depths[type]) {
            const ca_clade named = ca_clade_of(scenario, type, depths[type]);
            for (int32_t member = type; member < named.end; member++)
                group_of[member] = groups;
            clades[groups++] = tighten(scenario, depths, named);
            type = named.end - 1;
        }
    }
    return groups;
}

/* Labels are numbers in a random order, so that their text tells nothing. */
static ca_status label_batch(const ca_scenario *scenario, int64_t batch,
                             ca_simulated_cells *simulated, annotation_list *list,
                             ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t types = scenario->size.types, cells = scenario->size.cells;
    ca_annotation *annotations = list->annotations + list->count;
    int64_t *labels, *group_of;
    CA_NEW(&scratch, labels, types);
    CA_NEW(&scratch, group_of, types);
    const int64_t groups = group_types(scenario, batch, group_of, list->clades + list->count);
    list->count += (int32_t)groups;
    for (int64_t group = 0; group < groups; group++)
        labels[group] = group;
    const uint64_t key = ca_random(ca_random_key(scenario->seed, "simulated labels"), batch);
    ca_random_shuffle(key, labels, groups, groups);
    for (int64_t group = 0; group < groups; group++)
        annotations[group] = (ca_annotation){.batch = simulated->batches.items[batch],
                                             .label = simulated->labels.items[labels[group]]};
    for (int64_t cell = batch * cells; cell < (batch + 1) * cells; cell++) {
        const int64_t group = group_of[simulated->type_of[cell]];
        simulated->label_of[cell] = (int32_t)labels[group];
        annotations[group].cells++;
    }
    return CA_OK;
}

/* In the order of their first types, wider first, clades come after those that hold them. */
static ca_status nest_clades(ca_arena *arena, const annotation_list *list, int64_t types,
                             ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    double *keys;
    int64_t *order;
    ca_clade *clade_of;
    CA_NEW(&scratch, keys, list->count);
    CA_NEW(&scratch, order, list->count);
    CA_NEW(&scratch, clade_of, list->count + 1);
    CA_TRY(ca_tree_new(arena, list->annotations, list->count, tree));
    for (int32_t at = 0; at < list->count; at++)
        keys[at] = (double)(list->clades[at].first * types * 2 - list->clades[at].end);
    ca_order_rising(keys, list->count, order);
    for (int32_t at = 0, node = CA_ROOT; at < list->count; at++) {
        const ca_clade clade = list->clades[order[at]];
        if (at > 0 && keys[order[at]] == keys[order[at - 1]]) {
            tree->node_of[order[at]] = node;
            continue;
        }
        while (node != CA_ROOT && clade_of[node].end < clade.end)
            node = tree->parent[node];
        node = ca_tree_add(tree, (int32_t)order[at], node);
        clade_of[node] = clade;
    }
    return ca_tree_renumber(tree, arena->error);
}

ca_status ca_simulate_cells(ca_arena *arena, const ca_scenario *scenario, int64_t query_cells,
                            ca_simulated_cells *simulated) {
    const ca_scenario_size size = scenario->size;
    *simulated = (ca_simulated_cells){.studied = size.batches * size.cells, .queried = query_cells};
    const int64_t cells = simulated->studied + query_cells;
    CA_TRY(ca_numbered_names(arena, "cell", cells, &simulated->cells));
    CA_TRY(ca_numbered_names(arena, "study", size.batches + 1, &simulated->batches));
    CA_TRY(ca_numbered_names(arena, "type", size.types, &simulated->types));
    CA_TRY(ca_numbered_names(arena, "cluster", size.types, &simulated->labels));
    simulated->batches.items[size.batches] = "query";
    CA_NEW(arena, simulated->batch_of, cells);
    CA_NEW(arena, simulated->type_of, cells);
    CA_NEW(arena, simulated->label_of, simulated->studied);
    CA_TRY(ca_numbered_names(arena, "donor", (size.batches + 1) * size.donors, &simulated->donors));
    CA_NEW(arena, simulated->donor_of, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        const int64_t batch = ca_min(cell / size.cells, size.batches);
        const int64_t batch_cells = batch < size.batches ? size.cells : query_cells;
        simulated->batch_of[cell] = (int32_t)batch;
        simulated->donor_of[cell] = (int32_t)(batch * size.donors + (cell - batch * size.cells) *
                                                                        size.donors / batch_cells);
    }

    annotation_list list = {0};
    CA_NEW(arena, list.annotations, size.batches * size.types);
    CA_NEW(arena, list.clades, size.batches * size.types);
    for (int64_t batch = 0; batch < size.batches; batch++) {
        CA_TRY(deal_types(scenario, batch, scenario->depths + batch * size.types, size.cells,
                          simulated->type_of + batch * size.cells, arena->error));
        CA_TRY(label_batch(scenario, batch, simulated, &list, arena->error));
    }
    CA_TRY(deal_types(scenario, size.batches, NULL, query_cells,
                      simulated->type_of + simulated->studied, arena->error));
    return nest_clades(arena, &list, size.types, &simulated->truth);
}
