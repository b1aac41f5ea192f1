#include "annotate/report_unknown.h"

#include "annotate/groups_table.h"
#include "output/report.h"
#include "report/map.h"

#include <string.h>

/* Cells with fewer genes in common are mapped on all that any has. */
enum { FEWEST_COMMON_GENES = 20 };

static ca_status find_usable_genes(ca_arena *arena, const ca_coverage *coverage, bool **is_usable) {
    CA_NEW_UNSET(arena, *is_usable, coverage->genes);
    memset(*is_usable, true, (size_t)coverage->genes);
    for (int64_t set = 0; set < coverage->sets; set++)
        ca_intersect_genes(*is_usable, ca_gene_set(coverage, set), coverage->genes);
    if (ca_count_genes(*is_usable, coverage->genes) < FEWEST_COMMON_GENES)
        memset(*is_usable, true, (size_t)coverage->genes);
    return CA_OK;
}

static json_t *list_markers(const ca_model *model, const ca_marker_set *set) {
    json_t *list = json_array();
    for (const ca_marker_gene *marker = set->items; marker < set->items + set->count; marker++)
        json_array_append_new(
            list,
            json_pack("[o o]",
                      ca_json_text(ca_gene_symbol(model->genes, model->aliases, marker->gene)),
                      ca_json_number(round(marker->rise / M_LN2 * 100) / 100)));
    return list;
}

static ca_status set_groups(const ca_mapped_cells *mapped, const ca_map *map, json_t *document,
                            ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_new_types *groups = mapped->groups;
    json_t *list = json_array();
    ca_names names;
    int64_t *sizes;
    CA_TRY(ca_json_set(
        document, "unknown",
        json_pack("{so so}", "groups", list, "weight", CA_JSON_PACKED(map->weights, map->count)),
        error));
    CA_TRY(ca_group_names(&scratch, groups, &names));
    CA_NEW(&scratch, sizes, groups->count + 1);
    for (int64_t cell = 0; cell < mapped->dataset->cells.total; cell++)
        sizes[groups->group_of[cell] + 1]++;
    for (int64_t group = 0; group < groups->count; group++)
        CA_TRY(ca_json_append(list,
                              json_pack("{ss sI so}", "name", names.items[group], "cells",
                                        (json_int_t)sizes[group + 1], "markers",
                                        list_markers(mapped->model, &groups->markers[group])),
                              error));
    return ca_report_set_map_column(document, map, "group", groups->group_of, error);
}

/* Unknown cells are told apart by their best labels, so that a small new type is drawn whole. */
static ca_status draw_cells(const ca_run *run, ca_arena *arena, const ca_mapped_cells *mapped,
                            ca_map *map) {
    CA_ARENA(scratch, arena->error);
    const int64_t cells = mapped->dataset->cells.total;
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
    const ca_share cells = mapped->dataset->cells;
    bool *is_usable;
    ca_names names;
    CA_TRY(draw_cells(run, arena, mapped, map));
    CA_TRY(find_usable_genes(&scratch, &expression->coverage, &is_usable));
    CA_TRY(ca_map_connect_by_genes(context, arena, expression->values, cells, is_usable, map));
    CA_TRY(ca_dataset_gather_names(context->comm, &scratch, mapped->dataset, map->cells, map->count,
                                   &names));
    if (context->comm->rank != 0)
        return CA_OK;
    CA_TRY(ca_report_set_map(document, map, names, context->error));
    return mapped->groups->count && map->count ? set_groups(mapped, map, document, context->error)
                                               : CA_OK;
}
