#include "annotate/train.h"

#include "annotate/query.h"
#include "harmonize/harmonize.h"

/* Gives each cell its node, or -1 if it has no label or no counts, or is not in the sample. */
static ca_status choose_cells(const ca_context *context, const ca_dataset *dataset,
                              ca_training *training, int32_t *node_of) {
    CA_ARENA(scratch, context->error);
    const ca_taxonomy *taxonomy = &training->placement.taxonomy;
    const bool *is_empty = training->expression.is_empty;
    bool *has_cells, *has_counts;
    CA_NEW(&scratch, has_cells, taxonomy->ids.count);
    CA_NEW(&scratch, has_counts, taxonomy->ids.count);
    int64_t unlabelled = 0, empty = 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int32_t node = training->placement.node_of[cell];
        node_of[cell] = is_empty[cell] || !training->expression.is_sampled[cell] ? -1 : node;
        unlabelled += node < 0 && !ca_is_excluded(dataset, cell);
        if (node < 0)
            continue;
        empty += is_empty[cell];
        has_cells[node] = true;
        has_counts[node] |= !is_empty[cell];
    }
    if (unlabelled || empty)
        ca_progress_note(context->progress,
                         "cells that take no part: %lld without a label, %lld without counts",
                         (long long)unlabelled, (long long)empty);
    for (int64_t node = 0; node < taxonomy->ids.count; node++)
        if (has_cells[node] && !has_counts[node])
            ca_progress_note(context->progress, "'%s' is left out: none of its cells has counts",
                             taxonomy->names.items[node]);
    training->unlabelled_cells = unlabelled;
    training->empty_cells = empty;
    return CA_OK;
}

static ca_status find_panels(ca_arena *arena, const ca_expression *expression, bool **is_panel) {
    const ca_coverage *coverage = &expression->coverage;
    const int64_t wide =
        ca_min(ca_classify_defaults.imputing.largest_panel, expression->assays.core.genes / 2);
    CA_NEW_UNSET(arena, *is_panel, coverage->sets);
    for (int64_t set = 0; set < coverage->sets; set++)
        (*is_panel)[set] = ca_count_genes(ca_gene_set(coverage, set), coverage->genes) < wide;
    return CA_OK;
}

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

/* Each family of several types is a lineage, so that no more nodes than one has are compared. */
static ca_status add_families(ca_arena *arena, const ca_model *model, ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    const ca_families *families = &model->families;
    int64_t *starts, *types;
    CA_TRY(ca_list_by_group(&scratch, families->family_of, model->labels.count, families->count,
                            &starts, &types));
    CA_TRY(ca_tree_reserve(arena, tree, (int32_t)families->count));
    for (const int64_t *range = starts; range < starts + families->count; range++) {
        if (range[1] - range[0] < 2)
            continue;
        const int32_t lineage = ca_tree_add_lineage(tree, (ca_lineage){.is_found = true}, CA_ROOT);
        for (int64_t at = range[0]; at < range[1]; at++)
            tree->parent[model->label_nodes[types[at]]] = lineage;
    }
    return CA_OK;
}

/*
 * So that an unsure cell has a node to go to. The labels' nodes keep their numbers, ids, names and
 * terms, and the lineages follow them.
 */
static ca_status add_lineages(const ca_context *context, ca_arena *arena, ca_training *training) {
    CA_ARENA(scratch, context->error);
    const ca_placement *placement = &training->placement;
    const ca_label_terms *terms = placement->terms;
    const ca_names names = placement->taxonomy.names;
    ca_model *model = &training->model;
    ca_tree tree = placement->tree;
    const ca_type_means *few = &training->summary.type_means;
    type_means means = {model->families.count ? few->profiles : model->profiles,
                        .node_of = tree.node_of};
    ca_lineage_evidence evidence = {{means.profiles.genes, mean_of_gene, &means, .studies = 1},
                                    terms ? &terms->ontology : NULL,
                                    .term_of = terms ? terms->term_of : NULL};
    CA_NEW(&scratch, means.type_of, tree.nodes);
    for (int32_t type = 0; type < model->labels.count; type++)
        means.type_of[model->label_nodes[type]] = type + 1;
    CA_TRY(ca_gene_symbols(&scratch, model->genes, model->aliases, &evidence.features.genes));
    if (model->families.count) {
        CA_TRY(
            ca_names_select(&scratch, few->columns, few->profiles.genes, &evidence.features.genes));
        CA_TRY(add_families(arena, model, &tree));
    }
    CA_TRY(ca_add_lineages(context, arena, &evidence, false, &tree, &training->added_lineages));
    training->added_lineages = tree.nodes - placement->tree.nodes;
    CA_TRY(ca_taxonomy_of_tree(arena, &tree, &model->taxonomy));
    for (int64_t node = 0; node < names.count; node++)
        model->taxonomy.names.items[node] = names.items[node];
    return CA_OK;
}

ca_status ca_train_placed(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                          const ca_train_settings *settings, ca_training *training) {
    CA_ARENA(scratch, context->error);
    const ca_expression *expression = &training->expression;
    ca_model *model = &training->model;
    int32_t *node_of;
    bool *is_panel;
    *model = (ca_model){.taxonomy = training->placement.taxonomy,
                        .genes = expression->genes,
                        .aliases = expression->aliases,
                        .totals_all_genes = settings->expression.total_genes == CA_TOTAL_ALL};
    training->added_lineages = -1;
    CA_NEW_UNSET(&scratch, node_of, dataset->cells.total);
    CA_TRY(choose_cells(context, dataset, training, node_of));
    CA_TRY(find_panels(&scratch, expression, &is_panel));
    CA_TRY(ca_typical_depths(context->comm, expression, dataset->cells, node_of, 1, &model->depth));
    CA_TRY(ca_slabs_narrow(expression->values, expression->sample));
    const ca_placed_cells placed = {
        {expression->values, dataset->cells, .batch_of = dataset->batch_of,
         .batches = dataset->batches.count, .coverage = expression->coverage},
        node_of,
        is_panel,
        expression->only_to_fit};
    const ca_status status =
        ca_model_fit(context, arena, &placed, &settings->model, model, &training->summary);
    if (status != CA_OK) {
        ca_blame_dataset(context->error, dataset);
        return status;
    }
    if (training->placement.is_flat && !settings->no_lineages)
        CA_TRY(add_lineages(context, arena, training));
    return ca_slabs_narrow(expression->values, NULL);
}

ca_status ca_train_check(const ca_dataset *dataset, const ca_model_settings *settings,
                         ca_names sure, int64_t most, ca_error *error) {
    int64_t screened = settings->swarm.genes_per_type;
    for (int64_t file = 0; file < dataset->file_count; file++)
        screened = ca_min(screened, dataset->files[file].layer.genes.rows);
    ca_status status =
        sure.count >= 2 || most < 2 ? ca_check_type_count(settings->method, sure, error) : CA_OK;
    if (status == CA_OK && settings->method == CA_BY_SWARM)
        status = ca_swarm_check(&settings->swarm, sure.count, most, screened, error);
    if (status != CA_OK)
        ca_blame_dataset(error, dataset);
    return status;
}

/* Each label with none below it will be a type, and any other may be. */
ca_status ca_train_check_placed(const ca_dataset *dataset, const ca_model_settings *settings,
                                const ca_placement *placement, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_taxonomy *taxonomy = &placement->taxonomy;
    ca_names leaves = {0};
    int64_t labels = 0;
    bool *has_cells, *is_inner;
    CA_NEW(&scratch, has_cells, taxonomy->ids.count);
    CA_NEW(&scratch, is_inner, taxonomy->ids.count);
    CA_NEW_UNSET(&scratch, leaves.items, taxonomy->ids.count);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (placement->node_of[cell] >= 0)
            has_cells[placement->node_of[cell]] = true;
    for (int32_t node = 0; node < taxonomy->ids.count; node++)
        for (int32_t above = node; has_cells[node] && above > CA_ROOT;)
            is_inner[above = taxonomy->parent[above]] = true;
    for (int32_t node = 0; node < taxonomy->ids.count; node++) {
        labels += has_cells[node];
        if (has_cells[node] && !is_inner[node])
            leaves.items[leaves.count++] = taxonomy->names.items[node];
    }
    return ca_train_check(dataset, settings, leaves, labels, error);
}

ca_status ca_place_labels(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                          const ca_train_settings *settings, ca_placement *placement) {
    CA_TRY(settings->read_tree
               ? ca_place_by_tree(arena, dataset, *settings->read_tree, CA_TREE_TABLE, placement)
           : settings->tree ? ca_place_by_file(arena, dataset, settings->tree, placement)
                            : ca_place_flat(arena, dataset, placement));
    CA_TRY(ca_train_check_placed(dataset, &settings->model, placement, context->error));
    return ca_placement_add_terms(context, arena, &settings->ontology, dataset, placement);
}

ca_status ca_train(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                   const ca_train_settings *settings, ca_training *training) {
    ca_expression_settings reading = settings->expression;
    reading.only_to_fit = reading.is_reference = true;
    CA_TRY(ca_place_labels(context, arena, dataset, settings, &training->placement));
    CA_TRY(ca_expression_join(context, arena, dataset, &reading, &training->expression));
    return ca_train_placed(context, arena, dataset, settings, training);
}
