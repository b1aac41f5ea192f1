#include "atlas/changes.h"

#include "io/table.h"
#include "tree/naming.h"

ca_status ca_output_changes(ca_run *run, ca_output *output, const ca_tree *frozen,
                            const ca_tree *tree) {
    CA_ARENA(scratch, run->context->error);
    const char *header[] = {"change", "node", "name", "parent", "old_parent", "batch", "label"},
               *path;
    ca_names ids, names;
    int32_t *was, *became; /* each new node's old one, and the reverse; 0 for the root or none */
    bool *has_label;
    ca_table_writer *table;
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    CA_NEW(&scratch, was, tree->nodes);
    CA_NEW(&scratch, became, frozen->nodes);
    CA_NEW(&scratch, has_label, tree->nodes);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        has_label[tree->node_of[at]] = true;
    for (int32_t at = 0; at < tree->annotation_count; at++)
        if (frozen->node_of[at] >= 0)
            became[was[tree->node_of[at]] = frozen->node_of[at]] = tree->node_of[at];
    for (int32_t old = 1; frozen->lineages && old < frozen->nodes; old++) {
        const char *id = frozen->lineages[old].id;
        const int64_t node = id ? ca_names_find(ids, id) : -1;
        if (node > 0)
            became[was[node] = old] = (int32_t)node;
    }
    CA_TRY(ca_output_path(output, "changes.tsv", &path));
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, CA_COUNT(header)}, &table));
    int joined = 0, added = 0, moved = 0;
    for (int32_t at = 0; at < tree->annotation_count + tree->nodes - 1; at++) {
        const bool is_label = at < tree->annotation_count;
        const int32_t node = is_label ? tree->node_of[at] : at - tree->annotation_count + 1;
        const int32_t old_parent =
            was[node] ? became[frozen->parent[was[node]]] : tree->parent[node];
        const bool is_new_lineage = !is_label && !was[node] && !has_label[node];
        if (is_label ? frozen->node_of[at] >= 0
                     : old_parent == tree->parent[node] && !is_new_lineage)
            continue;
        if (!is_new_lineage)
            ++*(!is_label ? &moved : was[node] ? &joined : &added);
        const char *row[] = {!was[node] ? "added"
                             : is_label ? "joined"
                                        : "moved",
                             ids.items[node],
                             names.items[node],
                             ids.items[tree->parent[node]],
                             was[node] ? ids.items[old_parent] : "",
                             is_label ? tree->annotations[at].batch : "",
                             is_label ? tree->annotations[at].label : ""};
        for (int column = 0; column < CA_COUNT(row); column++)
            ca_table_text(table, row[column]);
    }
    ca_progress_note(
        run->context->progress,
        "%d labels joined old nodes, %d are in new ones, and %d old nodes hang from new ones",
        joined, added, moved);
    return ca_table_close(table);
}
