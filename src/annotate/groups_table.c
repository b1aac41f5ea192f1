#include "annotate/groups_table.h"

#include "base/order.h"
#include "io/table.h"

enum { NEAREST_TYPES = 3 };

ca_status ca_group_names(ca_arena *arena, const ca_new_types *groups, ca_names *names) {
    names->count = groups->count;
    CA_NEW_UNSET(arena, names->items, groups->count);
    for (int64_t group = 0; group < groups->count; group++)
        CA_FORMAT(arena, names->items[group], "new%lld", (long long)group + 1);
    return CA_OK;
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

ca_status ca_output_groups(ca_run *run, ca_output *output, const ca_dataset *dataset,
                           const ca_groups *samples, const ca_model *model,
                           const ca_labelling *labelling) {
    CA_ARENA(scratch, run->context->error);
    const ca_new_types *groups = &labelling->groups;
    const char *header[] = {"group",         "cells",         "samples", "sample_cells",
                            "nearest_types", "nearest_cells", "markers"};
    const char *path;
    ca_table_writer *table;
    ca_names names;
    int64_t *starts, *order;
    CA_NEW(&scratch, starts, groups->count + 1);
    CA_NEW_UNSET(&scratch, order, dataset->cells.total);
    ca_order_by_group(groups->group_of, dataset->cells.total, groups->count, starts, order);
    CA_TRY(ca_group_names(&scratch, groups, &names));
    CA_TRY(ca_output_path(output, "groups.tsv", &path));
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, CA_COUNT(header)}, &table));
    for (int64_t group = 0; group < groups->count; group++) {
        const int64_t *cells = order + starts[group], count = starts[group + 1] - starts[group];
        ca_table_text(table, names.items[group]);
        ca_table_integer(table, count);
        CA_TRY(write_commonest(table, cells, count, *samples, samples->names.count, scratch.error));
        CA_TRY(write_commonest(table, cells, count, (ca_groups){model->labels, labelling->best},
                               NEAREST_TYPES, scratch.error));
        write_markers(table, model, &groups->markers[group]);
    }
    return ca_table_close(table);
}
