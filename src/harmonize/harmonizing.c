#include "harmonize/harmonizing.h"

#include "dataset/covariates.h"
#include "harmonize/report_tree.h"
#include "harmonize/tree_lineages.h"
#include "output/term_outputs.h"

ca_status ca_harmonize_open(ca_run *run, ca_study_list added, ca_harmonized *result) {
    ca_input_settings input;
    ca_label_settings labels;
    *result = (ca_harmonized){0};
    ca_options_fill(&ca_input_options, run->values, &input);
    ca_options_fill(&ca_label_options, run->values, &labels);
    ca_options_fill(&ca_tree_options, run->values, &result->settings);
    input.added = added;
    input.covariates = ca_embed_covariates(run);
    ca_progress_stage(run->context->progress, "Reading the studies");
    CA_TRY(ca_dataset_open(run, &input, labels.label_key, &result->dataset));
    CA_TRY(ca_covariates_pool_sorted(run, &result->dataset));
    return ca_annotations_find(run, &result->dataset, &result->annotations);
}

/* Markers come from all genes or, if their means would be too many, the core's or the variable
 * ones. */
static ca_status read_genes(ca_run *run, ca_harmonized *result, ca_expression *joined,
                            ca_expression *expression) {
    const ca_dataset *dataset = &result->dataset;
    const ca_annotations *annotations = &result->annotations;
    CA_TRY(ca_embed_read(run, dataset, annotations->fitted, joined));
    *expression = *joined;
    const ca_overlap *core = &joined->assays.core;
    const bool before = ca_label_means_fit(annotations, core->genes);
    if (before && !ca_label_means_fit(annotations, joined->genes.count))
        CA_TRY(ca_expression_keep(run->arena, dataset, core->has_gene, expression));
    if (before)
        CA_TRY(ca_label_means_take(run, dataset, annotations, expression, &result->means));
    CA_TRY(ca_embed_choose_genes(run, dataset, annotations->fitted, expression));
    return before ? CA_OK
                  : ca_label_means_take(run, dataset, annotations, expression, &result->means);
}

static ca_status share_tree(ca_comm *comm, ca_arena *arena, ca_tree *tree) {
    const int64_t size = sizeof *tree->parent;
    CA_TRY(ca_comm_broadcast(comm, &tree->nodes, size, 0));
    if (comm->rank != 0)
        CA_NEW(arena, tree->parent, tree->nodes);
    CA_TRY(ca_comm_broadcast(comm, tree->parent, tree->nodes * size, 0));
    return ca_comm_broadcast(comm, tree->node_of, tree->annotation_count * size, 0);
}

ca_status ca_harmonize_build(ca_run *run, const ca_tree *frozen, ca_harmonized *result) {
    const ca_dataset *dataset = &result->dataset;
    ca_annotations *annotations = &result->annotations;
    ca_tree relations; /* that the search must keep */
    if (frozen)
        CA_TRY(ca_tree_without_lineages(run->arena, frozen, &relations));
    CA_TRY(ca_build_tree_begin(run, &result->settings, dataset, annotations,
                               frozen ? &relations : NULL, &result->built));
    const ca_tree bare = {.annotations = annotations->labelled.annotations,
                          .annotation_count = annotations->labelled.count};
    const ca_tree *given = frozen ? frozen : result->curated;
    CA_TRY(ca_label_terms_find(run, dataset, annotations->fitted, given ? given : &bare,
                               &result->terms));
    ca_expression joined = {0}, expression = {0};
    result->has_genes = !ca_embedding_is_given(run) || ca_expression_can_join(run, dataset);
    if (result->has_genes)
        CA_TRY(read_genes(run, result, &joined, &expression));
    else
        ca_progress_note(
            run->context->progress,
            "the studies share too few genes, so the steps that need them are skipped");
    annotations->labelled.profiles = ca_label_profiles(&result->means);
    annotations->labelled.is_embedding_given = ca_embedding_is_given(run);
    ca_tree_builder builder = {run,         &result->settings,       dataset,
                               annotations, .built = &result->built, .terms = &result->terms};
    ca_view_visitor visitor;
    CA_TRY(ca_build_tree_sample(&builder, &visitor));
    CA_TRY(ca_embed_views(run, dataset, annotations->fitted, &joined, &expression, visitor,
                          &result->embedding));
    if (result->curated)
        result->built.tree = *result->curated;
    else
        CA_TRY(ca_build_tree(&builder, result->embedding));
    if (frozen) {
        result->built.tree.given_ids = frozen->given_ids;
        result->built.tree.given_names = frozen->given_names;
    }
    ca_progress_note(run->context->progress, "%d labels make %d cell types",
                     annotations->labelled.count, result->built.tree.nodes - 1);
    CA_TRY(ca_harmonize_lineages(run, frozen, result));
    if (result->terms.path)
        CA_TRY(ca_tree_add_terms(run->arena, &result->terms.ontology, result->terms.term_of,
                                 &result->built.tree, &result->termed));
    return share_tree(run->context->comm, run->arena, &result->built.tree);
}

ca_status ca_harmonize_write(ca_run *run, ca_output *output, const ca_harmonized *result) {
    const ca_context *context = run->context;
    const ca_labelled *labelled = &result->annotations.labelled;
    ca_progress_stage(context->progress, "Writing");
    ca_node_markers *markers;
    CA_TRY(ca_output_markers(run, output, &result->built.tree, labelled, &result->means, &markers));
    if (context->comm->rank == 0)
        CA_TRY(ca_output_tree(output, &result->settings, labelled, &result->built, context->error));
    if (result->terms.path)
        CA_TRY(ca_output_disagreements(run, output, &result->termed));
    CA_TRY(ca_output_harmonized(run, output, &result->dataset, result->annotations.annotation_of,
                                &result->built.tree, result->further, result->embedding));
    return ca_output_tree_report(run, output, result, markers);
}
