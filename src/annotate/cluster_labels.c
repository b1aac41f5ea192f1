#include "annotate/tables.h"

#include "io/table.h"

typedef struct {
    int64_t cells, agreeing;
    int32_t node;
} consensus;

/*
 * The top-level node with the most cells at or below it, where unknown cells are the root's own;
 * then down for as long as one child has more than half of the cluster. `below` is left at 0.
 */
static consensus agree(const ca_taxonomy *taxonomy, const int32_t *node_of, const int64_t *cells,
                       int64_t count, int64_t *below) {
    const int32_t *parent = taxonomy->parent;
    for (int64_t at = 0; at < count; at++) {
        below[CA_ROOT] += node_of[cells[at]] == CA_ROOT;
        for (int32_t node = node_of[cells[at]]; node != CA_ROOT; node = parent[node])
            below[node]++;
    }
    int32_t best = CA_ROOT;
    for (int64_t at = 0; at < count; at++) {
        int32_t node = node_of[cells[at]];
        while (node != CA_ROOT && parent[node] != CA_ROOT && 2 * below[node] <= count)
            node = parent[node];
        const bool is_deeper = best != CA_ROOT && ca_taxonomy_contains(taxonomy, best, node);
        const bool is_above = ca_taxonomy_contains(taxonomy, node, best) && node != CA_ROOT;
        if (is_deeper || (!is_above && below[node] > below[best]))
            best = node;
    }
    const consensus found = {count, below[best], best};
    for (int64_t at = 0; at < count; at++)
        for (int32_t node = node_of[cells[at]]; node >= CA_ROOT; node = parent[node])
            below[node] = 0;
    return found;
}

/* Rows go by the clusters' first cells, in input order. */
static ca_status write_table(ca_error *error, ca_output *output, const ca_dataset *dataset,
                             const ca_groups *clusters, ca_names names, const consensus *found) {
    CA_ARENA(scratch, error);
    const char *header[] = {"file", "cluster", "cells", "label", "share"}, *path;
    ca_table_writer *table;
    bool *written;
    CA_NEW(&scratch, written, clusters->names.count);
    CA_TRY(ca_output_path(output, "clusters.tsv", &path));
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, CA_COUNT(header)}, &table));
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        g_autofree char *name = g_utf8_make_valid(file->path, -1);
        for (int64_t cell = file->first; cell < file->first + file->cells; cell++) {
            const int32_t cluster = clusters->group_of[cell];
            if (cluster < 0 || written[cluster])
                continue;
            written[cluster] = true;
            ca_table_text(table, name);
            ca_table_text(table, clusters->names.items[cluster]);
            ca_table_integer(table, found[cluster].cells);
            ca_table_text(table, names.items[found[cluster].node]);
            ca_table_real(table, (double)found[cluster].agreeing / (double)found[cluster].cells);
        }
    }
    return ca_table_close(table);
}

ca_status ca_output_consensus(ca_arena *arena, ca_output *output, const ca_annotated *annotated,
                              const ca_groups *clusters, const int32_t **node_of) {
    CA_ARENA(scratch, arena->error);
    const ca_dataset *dataset = annotated->query.dataset;
    const int64_t count = clusters->names.count, cells = dataset->cells.total;
    int32_t *codes;
    int64_t *starts, *order, *below;
    consensus *found;
    CA_NEW_UNSET(arena, codes, cells);
    CA_NEW(&scratch, below, annotated->names.count);
    CA_NEW(&scratch, found, count);
    CA_TRY(ca_list_by_group(&scratch, clusters->group_of, cells, count, &starts, &order));
    for (int64_t at = 0; at < count; at++)
        found[at] = agree(&annotated->model->taxonomy, annotated->labelling.node,
                          order + starts[at], starts[at + 1] - starts[at], below);
    for (int64_t cell = 0; cell < cells; cell++)
        codes[cell] = clusters->group_of[cell] < 0 ? -1 : found[clusters->group_of[cell]].node;
    *node_of = codes;
    return write_table(arena->error, output, dataset, clusters, annotated->names, found);
}
