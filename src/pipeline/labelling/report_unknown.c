/*
 * What marks a type that the reference lacks is seldom among the model's genes. So the markers of
 * unknown cells come from a few rows that are read again whole, where the files allow that.
 */
#include "pipeline/labelling/report_unknown.h"

#include "base/order.h"
#include "pipeline/matrix/some_rows.h"
#include "pipeline/outputs/report.h"
#include "preprocess/moments.h"
#include "report/islands.h"
#include "report/space.h"

#include <string.h>

/* Files with fewer genes in common are mapped on all that any has. */
enum { FEWEST_COMMON_GENES = 20 };

/* A group gives one run of cells to be read again, and the known cells give several. */
enum { SHORTEST_RUN = 24, MAP_CELLS_PER_ROW = 100, KNOWN_RUNS = 6 };

typedef struct {
    ca_run *run;
    const ca_mapped_cells *mapped;
    const ca_map *map;
    bool *is_usable;  /* for the expression's genes */
    int32_t *pool_of; /* each of the map's cells: its group, `groups` if it is known, or else -1 */
    int32_t groups;
} finder;

static ca_status find_common_genes(ca_arena *arena, finder *self) {
    const ca_coverage *coverage = &self->mapped->expression->coverage;
    CA_TRY(ca_coverage_common(arena, coverage, &self->is_usable));
    if (ca_count_genes(self->is_usable, coverage->genes) < FEWEST_COMMON_GENES)
        memset(self->is_usable, true, (size_t)coverage->genes);
    return CA_OK;
}

static ca_status find_groups(ca_arena *arena, finder *self, int64_t drawn) {
    ca_comm *comm = self->run->context->comm;
    const ca_map *map = self->map;
    bool *is_unknown;
    CA_NEW(arena, self->pool_of, drawn);
    CA_NEW_UNSET(arena, is_unknown, drawn);
    for (int64_t at = 0; at < map->count; at++)
        is_unknown[at] = self->mapped->node_of[map->cells[at]] == CA_ROOT;
    if (comm->rank == 0)
        CA_TRY(ca_find_islands(map, is_unknown, self->pool_of, &self->groups, arena->error));
    CA_TRY(ca_comm_broadcast(comm, &self->groups, sizeof self->groups, 0));
    CA_TRY(ca_comm_broadcast(comm, self->pool_of, drawn * (int64_t)sizeof *self->pool_of, 0));
    for (int64_t at = 0; at < map->count; at++)
        self->pool_of[at] = is_unknown[at] ? self->pool_of[at] : self->groups;
    return CA_OK;
}

/* Of some of the map's cells, takes those that lie closest in the files, and so are read fastest.
 */
static void take_run(const finder *self, const int64_t *members, int64_t count, int64_t most,
                     int32_t *taken) {
    const int64_t length = ca_min(count, most), *cells = self->map->cells;
    int64_t best = 0;
    for (int64_t first = 1; length && first + length <= count; first++)
        if (cells[members[first + length - 1]] - cells[members[first]] <
            cells[members[best + length - 1]] - cells[members[best]])
            best = first;
    for (int64_t at = best; at < best + length; at++)
        taken[members[at]] = self->pool_of[members[at]];
}

static ca_status measure_in_files(ca_arena *arena, const finder *self, ca_moments *moments) {
    CA_ARENA(scratch, arena->error);
    const ca_map *map = self->map;
    const int64_t most = ca_max(SHORTEST_RUN, map->count / MAP_CELLS_PER_ROW);
    int64_t *starts, *order, *cells, count = 0;
    int32_t *taken;
    ca_slabs *rows;
    CA_NEW(&scratch, starts, self->groups + 2);
    CA_NEW_UNSET(&scratch, order, map->count);
    CA_NEW_UNSET(&scratch, cells, map->count);
    CA_NEW_UNSET(&scratch, taken, map->count);
    memset(taken, -1, (size_t)map->count * sizeof *taken);
    ca_order_by_group(self->pool_of, map->count, self->groups + 1, starts, order);
    for (int32_t pool = 0; pool <= self->groups; pool++)
        for (int run = 0, runs = pool < self->groups ? 1 : KNOWN_RUNS; run < runs; run++) {
            const ca_share part = ca_share_of(starts[pool + 1] - starts[pool], 1, run, runs);
            take_run(self, order + starts[pool] + part.first, part.count,
                     runs > 1 ? most / 2 : most, taken);
        }
    for (int64_t at = 0; at < map->count; at++)
        if (taken[at] >= 0 && ca_share_holds(self->mapped->studies->cells, map->cells[at])) {
            cells[count] = map->cells[at];
            taken[count++] = taken[at];
        }
    CA_TRY(ca_read_some_rows(self->run->context->device, &scratch, self->mapped->studies,
                             self->mapped->expression, self->mapped->all_genes.count, cells, count,
                             &rows));
    return ca_gene_moments(self->run->context, arena, rows, taken, self->groups + 1, false,
                           moments);
}

static ca_status measure_in_memory(ca_arena *arena, const finder *self, ca_moments *moments) {
    CA_ARENA(scratch, arena->error);
    const ca_share cells = self->mapped->studies->cells;
    int32_t *pool_of;
    CA_NEW_UNSET(&scratch, pool_of, cells.count);
    memset(pool_of, -1, (size_t)cells.count * sizeof *pool_of);
    for (int64_t at = 0; at < self->map->count; at++)
        if (ca_share_holds(cells, self->map->cells[at]))
            pool_of[self->map->cells[at] - cells.first] = self->pool_of[at];
    return ca_gene_moments(self->run->context, arena, self->mapped->expression->values, pool_of,
                           self->groups + 1, false, moments);
}

/* The groups and the known cells are the nodes of a flat tree of one batch. */
static ca_status list_markers(const finder *self, const ca_moments *moments, ca_names genes,
                              const bool *is_usable, json_t *list) {
    CA_ARENA(scratch, self->run->context->error);
    const int32_t pools = self->groups + 1;
    const ca_labelled labelled = {
        .count = pools,
        .batches = 1,
        .batch_starts = (const int64_t[]){0, pools},
        .profiles = {genes.count, moments->cells, moments->means, moments->variances, &is_usable}};
    ca_tree tree;
    ca_node_markers *markers;
    CA_TRY(ca_tree_new(&scratch, NULL, pools, &tree));
    for (int32_t pool = 0; pool < pools; pool++)
        ca_tree_add(&tree, pool, CA_ROOT);
    ca_comm alone = ca_comm_alone(scratch.error);
    CA_TRY(ca_find_markers(&alone, &scratch, &tree, &labelled, &markers));
    for (int32_t group = 0; group < self->groups; group++)
        CA_TRY(ca_json_append(list, ca_json_markers(&markers[tree.node_of[group]], genes),
                              scratch.error));
    return CA_OK;
}

static ca_status set_groups(const finder *self, json_t *document) {
    CA_ARENA(scratch, self->run->context->error);
    const ca_mapped_cells *mapped = self->mapped;
    const bool is_cut = mapped->all_genes.count > mapped->expression->genes.count;
    bool in_files = is_cut;
    for (int64_t file = 0; file < mapped->studies->file_count; file++)
        in_files &= mapped->studies->files[file].layer.seeks_rows;
    ca_moments moments;
    CA_TRY((in_files ? measure_in_files : measure_in_memory)(&scratch, self, &moments));
    if (self->run->context->comm->rank != 0)
        return CA_OK;
    json_t *markers = json_array();
    CA_TRY(ca_json_set(document, "unknown",
                       json_pack("{so so so sb}", "markers", markers, "weight",
                                 CA_JSON_PACKED(self->map->weights, self->map->count), "group",
                                 CA_JSON_PACKED(self->pool_of, self->map->count), "all_genes",
                                 in_files || !is_cut),
                       scratch.error));
    if (in_files)
        return list_markers(self, &moments, mapped->all_genes, mapped->expression->is_common,
                            markers);
    ca_names symbols;
    CA_TRY(ca_gene_symbols(&scratch, mapped->expression->genes, mapped->expression->aliases,
                           &symbols));
    for (int64_t gene = 0; mapped->all_genes.count && gene < symbols.count; gene++)
        symbols.items[gene] = mapped->all_genes.items[mapped->columns[gene]];
    return list_markers(self, &moments, symbols, self->is_usable, markers);
}

/* Unknown cells are told apart by their best labels, so that a small new type is drawn whole. */
static ca_status draw_cells(const ca_run *run, ca_arena *arena, const ca_mapped_cells *mapped,
                            ca_map *map) {
    CA_ARENA(scratch, arena->error);
    const int64_t cells = mapped->studies->cells.total;
    ca_report_settings settings;
    int32_t *group_of;
    ca_options_fill(&ca_report_options, run->values, &settings);
    CA_NEW_UNSET(&scratch, group_of, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t node = mapped->node_of[cell];
        group_of[cell] = node == CA_ROOT ? (int32_t)mapped->nodes + mapped->best_of[cell] : node;
        if (!mapped->expression->is_sampled[cell] || mapped->expression->is_empty[cell])
            group_of[cell] = -1;
    }
    return ca_map_draw(arena, run->context->seed, group_of, cells, 2 * mapped->nodes,
                       settings.map_cells, map);
}

ca_status ca_report_map_labels(ca_run *run, ca_arena *arena, const ca_mapped_cells *mapped,
                               json_t *document, ca_map *map) {
    const ca_context *context = run->context;
    CA_ARENA(scratch, context->error);
    const ca_expression *expression = mapped->expression;
    const ca_share cells = mapped->studies->cells;
    finder self = {run, mapped, .map = map};
    CA_TRY(draw_cells(run, arena, mapped, map));
    const int64_t drawn = map->count;
    CA_TRY(find_common_genes(&scratch, &self));
    CA_TRY(ca_slabs_narrow(expression->values, expression->sample));
    CA_TRY(ca_map_connect_by_genes(context, arena, expression->values, cells, self.is_usable, map));
    CA_TRY(find_groups(&scratch, &self, drawn));
    if (self.groups)
        CA_TRY(set_groups(&self, document));
    ca_names names;
    CA_TRY(ca_studies_gather_names(context->comm, &scratch, mapped->studies, map->cells, map->count,
                                   &names));
    return context->comm->rank == 0 ? ca_report_set_map(document, map, names, context->error)
                                    : CA_OK;
}
