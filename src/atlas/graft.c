/* What a graft does besides harmonizing. */
#include "atlas/atlas.h"
#include "io/table.h"
#include "tree/naming.h"

#include <math.h>

ca_status ca_output_changes(const ca_context *context, ca_output *output, const ca_tree *frozen,
                            const ca_tree *tree) {
    CA_ARENA(scratch, context->error);
    const char *header[] = {"change", "node", "name", "parent", "old_parent", "batch", "label"};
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
    CA_TRY(ca_output_table(output, &scratch, "changes.tsv", CA_NAMES(header), &table));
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
        context->progress,
        "%d labels joined old nodes, %d are in new ones, and %d old nodes hang from new ones",
        joined, added, moved);
    return ca_table_close(table);
}

ca_status ca_graft_find_absent(ca_arena *arena, const ca_dataset *dataset, const bool **is_absent) {
    CA_ARENA(scratch, arena->error);
    const ca_study_file *old = &dataset->files[0];
    ca_names kept;
    bool *is_old, *absent;
    CA_TRY(ca_frame_text(&old->source->cells, &scratch, CA_KEPT_COLUMN, &kept));
    CA_NEW(&scratch, is_old, dataset->batches.count);
    CA_NEW(arena, absent, dataset->cells.total);
    *is_absent = absent;
    for (int64_t cell = old->first; cell < old->first + old->cells; cell++) {
        absent[cell] = g_strcmp0(kept.items[cell - old->first], CA_KEPT_VALUE) != 0;
        if (dataset->batch_of[cell] >= 0)
            is_old[dataset->batch_of[cell]] = true;
    }
    for (const ca_study_file *file = old + 1; file < old + dataset->file_count; file++) {
        /* A batch that is named after its file has another name if that one was taken. */
        const bool by_file = !file->input.batch && !file->input.batch_key;
        for (int64_t cell = file->first; cell < file->first + (by_file ? 1 : file->cells); cell++) {
            const int64_t batch = by_file ? ca_names_find(dataset->batches, file->source->name)
                                          : dataset->batch_of[cell];
            if (batch >= 0 && is_old[batch])
                return ca_fail(
                    scratch.error,
                    "%s: the atlas has a batch '%s' already; give a new study a new name",
                    file->path, dataset->batches.items[batch]);
        }
    }
    return CA_OK;
}

ca_status ca_graft_blank_absent(const ca_context *context, const ca_harmonized *grafted) {
    CA_ARENA(scratch, context->error);
    const ca_study_file *old = &grafted->dataset.files[0];
    const ca_share cells = grafted->dataset.cells, part = ca_study_part(old, cells);
    if (!part.count)
        return CA_OK;
    const int64_t first = old->first + part.first, cols = grafted->embedding.rows.cols;
    const ca_matrix rows = CA_ROWS(grafted->embedding.rows, first - cells.first, part.count);
    float *host;
    CA_FETCH(context->device, &scratch, host, rows, part.count * cols);
    for (int64_t at = 0; at < part.count * cols; at++)
        host[at] = grafted->annotations.fitted[first + at / cols] < 0 ? NAN : host[at];
    return CA_PUT(context->device, rows, host, part.count * cols);
}
