#include "harmonize/markers.h"

#include "io/table.h"
#include "tree/naming.h"

bool ca_label_means_fit(const ca_annotations *annotations, int64_t genes) {
    return annotations->labelled.count * genes <= 8 << 20;
}

ca_status ca_label_means_take(ca_run *run, const ca_dataset *dataset,
                              const ca_annotations *annotations, const ca_expression *expression,
                              ca_label_means *profiles) {
    CA_ARENA(scratch, run->context->error);
    int32_t *group_of;
    profiles->genes = expression->genes;
    CA_TRY(ca_gene_symbols(run->arena, expression->genes, expression->aliases, &profiles->symbols));
    const ca_labelled *labelled = &annotations->labelled;
    const ca_assays *assays = &expression->assays;
    const bool **of_batch;
    int32_t *fitted;
    CA_TRY(ca_groups_within(&scratch, assays, assays->batches, NULL, annotations->fitted,
                            dataset->cells.total, &fitted));
    CA_TRY(ca_genes_of_batches(run->arena, assays, &expression->coverage, dataset->cells.total,
                               &of_batch));
    CA_NEW_UNSET(run->arena, profiles->measured, labelled->count);
    for (int32_t at = 0; at < labelled->count; at++)
        profiles->measured[at] = of_batch[labelled->batch_of[at]];
    CA_TRY(ca_expression_sample(&scratch, expression, dataset->cells, fitted, &group_of));
    return ca_gene_moments(run->context, run->arena, expression->values, group_of,
                           annotations->labelled.count, false, &profiles->moments);
}

ca_profiles ca_label_profiles(const ca_label_means *means) {
    const ca_moments *moments = &means->moments;
    return (ca_profiles){means->genes.count, moments->cells, moments->means, moments->variances,
                         means->measured};
}

ca_status ca_output_markers(ca_run *run, ca_output *output, const ca_tree *tree,
                            const ca_labelled *labelled, const ca_label_means *profiles,
                            ca_node_markers **markers) {
    CA_ARENA(scratch, run->context->error);
    *markers = NULL;
    if (!profiles->genes.count)
        return CA_OK;
    ca_comm *comm = run->context->comm;
    CA_TRY(ca_find_markers(comm, run->arena, tree, labelled, markers));
    if (comm->rank != 0)
        return CA_OK;
    const char *header[] = {"node", "name", "gene", "symbol", "effect", "least_effect", "studies"};
    const char *path;
    ca_names ids, names;
    ca_table_writer *table;
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    CA_TRY(ca_output_path(output, "markers.tsv", &path));
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, CA_COUNT(header)}, &table));
    for (int32_t node = 1; node < tree->nodes; node++)
        for (int32_t at = 0; at < (*markers)[node].count; at++) {
            const ca_marker *marker = &(*markers)[node].markers[at];
            ca_table_text(table, ids.items[node]);
            ca_table_text(table, names.items[node]);
            ca_table_text(table, profiles->genes.items[marker->gene]);
            ca_table_text(table, profiles->symbols.items[marker->gene]);
            ca_table_real(table, marker->effect);
            ca_table_real(table, marker->least_effect);
            ca_table_integer(table, marker->studies);
        }
    return ca_table_close(table);
}
