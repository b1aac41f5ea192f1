#include "harmonize/harmonize.h"

/* Such cells keep their rows and count towards their labels' sizes, and no more. */
static ca_status set_aside(ca_arena *arena, const bool *is_absent, ca_harmonized *result) {
    ca_dataset *dataset = &result->dataset;
    const int32_t *label_of = dataset->label_of;
    CA_NEW_UNSET(arena, dataset->label_of, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        dataset->label_of[cell] = is_absent[cell] ? -1 : label_of[cell];
        result->annotations.fitted[cell] = is_absent[cell] ? -1 : result->annotations.fitted[cell];
    }
    return CA_OK;
}

ca_status ca_harmonize_prepare(const ca_context *context, ca_arena *arena,
                               const ca_harmonize_settings *settings, const ca_dataset *dataset,
                               ca_harmonized *result) {
    *result = (ca_harmonized){*settings, *dataset, .added_lineages = -1};
    ca_annotations *annotations = &result->annotations;
    ca_tree *given, *relations = NULL; /* that the search must keep */
    CA_TRY(ca_annotations_find(arena, dataset, annotations));
    CA_TRY(ca_embed_check(&settings->embed, dataset, context->error));
    if (settings->is_absent)
        CA_TRY(set_aside(arena, settings->is_absent, result));
    CA_NEW(arena, given, 1);
    *given = (ca_tree){.annotations = annotations->labelled.annotations,
                       .annotation_count = annotations->labelled.count};
    if (settings->frozen_tree) {
        CA_TRY(ca_given_tree_to_extend(context, arena, settings->frozen_tree, result, given));
        CA_TRY(ca_mark_found_lineages(settings->found_lineages, given, context->error));
        CA_NEW(arena, relations, 1);
        CA_TRY(ca_tree_without_lineages(arena, result->frozen = given, relations));
    } else if (settings->curated_tree) {
        CA_TRY(ca_given_tree_whole(context, arena, settings->curated_tree, result, given));
        result->curated = given;
    }
    CA_TRY(ca_build_tree_begin(context, arena, &settings->tree, &result->dataset, annotations,
                               relations, &result->built));
    CA_TRY(ca_label_terms_find(context, arena, &settings->ontology, &result->dataset,
                               annotations->fitted, given, &result->terms));
    result->has_genes = !settings->embed.given || ca_expression_can_join(context, &result->dataset);
    if (!result->has_genes)
        ca_progress_note(
            context->progress,
            "the studies share too few genes, so the steps that need them are skipped");
    return CA_OK;
}

/* Markers come from all genes or, if their means would be too many, the core's or the variable
 * ones. */
static ca_status read_genes(const ca_context *context, ca_arena *arena, ca_harmonized *result,
                            ca_expression *expression) {
    const ca_embed_settings *settings = &result->settings.embed;
    ca_expression *joined = &result->expression;
    const ca_dataset *dataset = &result->dataset;
    const ca_annotations *annotations = &result->annotations;
    CA_TRY(ca_embed_read(context, arena, settings, dataset, annotations->fitted, joined));
    *expression = *joined;
    const ca_overlap *core = &joined->assays.core;
    const bool before = ca_label_means_fit(annotations, core->genes);
    if (before && !ca_label_means_fit(annotations, joined->genes.count))
        CA_TRY(ca_expression_keep(arena, dataset, core->has_gene, expression));
    if (before)
        CA_TRY(
            ca_label_means_take(context, arena, dataset, annotations, expression, &result->means));
    CA_TRY(
        ca_embed_choose_genes(context, arena, settings, dataset, annotations->fitted, expression));
    return before ? CA_OK
                  : ca_label_means_take(context, arena, dataset, annotations, expression,
                                        &result->means);
}

static ca_status share_tree(ca_comm *comm, ca_arena *arena, ca_tree *tree) {
    const int64_t size = sizeof *tree->parent;
    CA_TRY(ca_comm_broadcast(comm, &tree->nodes, size, 0));
    if (comm->rank != 0)
        CA_NEW(arena, tree->parent, tree->nodes);
    CA_TRY(ca_comm_broadcast(comm, tree->parent, tree->nodes * size, 0));
    return ca_comm_broadcast(comm, tree->node_of, tree->annotation_count * size, 0);
}

static ca_status add_terms(ca_arena *arena, ca_harmonized *result) {
    CA_TRY(ca_tree_add_terms(arena, &result->terms.ontology, result->terms.term_of,
                             &result->built.tree, &result->termed));
    return ca_tree_disagreements(arena, &result->termed, &result->disagreements,
                                 &result->disagreement_count);
}

ca_status ca_harmonize(const ca_context *context, ca_arena *arena, ca_harmonized *result) {
    const ca_harmonize_settings *settings = &result->settings;
    ca_annotations *annotations = &result->annotations;
    ca_tree *tree = &result->built.tree;
    ca_expression chosen = {0};
    if (result->has_genes)
        CA_TRY(read_genes(context, arena, result, &chosen));
    annotations->labelled.profiles = ca_label_profiles(&result->means);
    annotations->labelled.is_embedding_given = settings->embed.given;
    ca_tree_builder builder = {
        context,     arena,          &settings->tree,         &result->dataset,
        annotations, &result->built, .terms = &result->terms, .old = result->frozen};
    ca_view_visitor visitor;
    CA_TRY(ca_build_tree_sample(&builder, &visitor));
    CA_TRY(ca_embed(context, arena, &settings->embed, &result->dataset, annotations->fitted,
                    &result->expression, &chosen, visitor, &result->embedding));
    if (result->frozen)
        tree->given_supports = result->frozen->given_supports;
    if (result->curated)
        *tree = *result->curated;
    else
        CA_TRY(ca_build_tree(&builder, result->embedding.rows));
    if (result->frozen) {
        tree->given_ids = result->frozen->given_ids;
        tree->given_names = result->frozen->given_names;
    }
    ca_tree bare;
    CA_TRY(ca_tree_without_lineages(arena, tree, &bare));
    ca_progress_note(context->progress, "%d labels make %d cell types", annotations->labelled.count,
                     bare.nodes - 1);
    CA_TRY(ca_harmonize_lineages(context, arena, result));
    CA_TRY(ca_hash_found_lineages(arena, tree, &result->found_lineages));
    if (result->terms.path)
        CA_TRY(add_terms(arena, result));
    return share_tree(context->comm, arena, tree);
}
