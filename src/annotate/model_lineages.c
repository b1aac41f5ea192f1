#include "annotate/model_lineages.h"

#include "expression/genes.h"

typedef struct {
    ca_mean_profiles profiles;
    int32_t *type_of; /* each node's, counting from 1; 0 for a label without usable cells */
    const int32_t *node_of;
} type_means;

static float mean_of_gene(const void *source, int32_t annotation, int64_t gene) {
    const type_means *means = source;
    const int64_t type = means->type_of[means->node_of[annotation]] - 1;
    const int64_t at = type * means->profiles.genes + gene;
    if (type < 0 || means->profiles.errors[at] < 0)
        return NAN;
    return logf(1 + fmaxf(0, means->profiles.means[at]));
}

/* The labels' nodes keep their names, and the terms that they have. */
static ca_status take_lineages(ca_arena *arena, const ca_tree *tree, ca_taxonomy *taxonomy) {
    const ca_names names = taxonomy->names;
    CA_TRY(ca_taxonomy_of_tree(arena, tree, taxonomy));
    for (int64_t node = 0; node < names.count; node++)
        taxonomy->names.items[node] = names.items[node];
    return CA_OK;
}

ca_status ca_model_add_lineages(ca_run *run, const ca_placement *placement, ca_model *model) {
    CA_ARENA(scratch, run->context->error);
    if (!placement->is_flat || !ca_lineages_are_wanted(run))
        return CA_OK;
    ca_tree tree = placement->tree;
    type_means means = {model->profiles, .node_of = tree.node_of};
    ca_lineage_evidence evidence = {{model->genes.count, mean_of_gene, &means, .studies = 1},
                                    placement->ontology,
                                    .term_of = placement->term_of};
    CA_NEW(&scratch, means.type_of, tree.nodes);
    for (int32_t type = 0; type < model->labels.count; type++)
        means.type_of[model->label_nodes[type]] = type + 1;
    CA_TRY(ca_gene_symbols(&scratch, model->genes, model->aliases, &evidence.features.genes));
    int64_t added;
    CA_TRY(ca_add_lineages(run->context, run->arena, &evidence, false, &tree, &added));
    json_object_set_new(run->record, "added_lineages", json_integer(added));
    return take_lineages(run->arena, &tree, &model->taxonomy);
}
