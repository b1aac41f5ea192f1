#include "annotate/fitting.h"

#include "annotate/coarse_cells.h"
#include "annotate/depth.h"
#include "annotate/model_lineages.h"
#include "annotate/swarm_options.h"
#include "base/order.h"
#include "classify/discriminant.h"
#include "classify/reference.h"
#include "methods/scsorterdl/swarm.h"
#include "output/shared_model.h"
#include "preprocess/moments.h"
#include "report/page.h"

/* The paper asks for at least this many cells of a type. */
enum { WEAK_BELOW = 20 };

typedef enum { METHOD_AUTO, METHOD_DISCRIMINANT, METHOD_SWARM } method;

typedef struct {
    method method;
    int64_t genes;
    bool no_adapt;
} fitting_settings;

static const ca_option options[] = {
    {"method", CA_CHOICE, offsetof(fitting_settings, method), "auto|discriminant|swarm", "auto",
     .help = "What gives the probabilities; auto is the swarm only if one of its options is set"},
    {"discriminant-genes", CA_INTEGER, offsetof(fitting_settings, genes), "N", "1536",
     "Genes that the discriminant keeps in screening", 1, .most = CA_MOST_DISCRIMINANT_GENES},
    {"no-adapt", CA_FLAG, offsetof(fitting_settings, no_adapt),
     .help = "Make a model that labels each cell alone, whatever else is in the query"},
};

const ca_option_group ca_fitting_options = CA_OPTION_GROUP("Model", options, fitting_settings);

typedef struct {
    ca_run *run;
    const ca_dataset *dataset;
    fitting_settings settings;
    const ca_taxonomy *taxonomy;
    int32_t *node_of, *type_of; /* for every cell; -1 for one that takes no part, or no part yet */
    bool *is_panel;             /* for each set of genes */
    bool *is_on_panel; /* for every cell: it measured too few genes to speak for wide cells */
    int64_t coarse;    /* cells whose node is above the types */
    ca_model *model;
    ca_reference reference;
    ca_first_guesses guesses;
    bool only_to_fit;
} fitting;

static ca_status drop_unusable(const fitting *self, const int32_t *placed,
                               const ca_expression *expression) {
    const bool *is_empty = expression->is_empty;
    CA_ARENA(scratch, self->run->context->error);
    ca_progress *progress = self->run->context->progress;
    bool *has_cells, *has_counts;
    CA_NEW(&scratch, has_cells, self->taxonomy->ids.count);
    CA_NEW(&scratch, has_counts, self->taxonomy->ids.count);
    int64_t unlabelled = 0, empty = 0;
    for (int64_t cell = 0; cell < self->reference.cells.total; cell++) {
        const int32_t node = placed[cell];
        self->node_of[cell] = is_empty[cell] || !expression->is_sampled[cell] ? -1 : node;
        unlabelled += node < 0 && !ca_is_excluded(self->dataset, cell);
        if (node < 0)
            continue;
        empty += is_empty[cell];
        has_cells[node] = true;
        has_counts[node] |= !is_empty[cell];
    }
    if (unlabelled || empty)
        ca_progress_note(progress,
                         "cells that take no part: %lld without a label, %lld without counts",
                         (long long)unlabelled, (long long)empty);
    for (int64_t node = 0; node < self->taxonomy->ids.count; node++)
        if (has_cells[node] && !has_counts[node])
            ca_progress_note(progress, "'%s' is left out: none of its cells has counts",
                             self->taxonomy->names.items[node]);
    json_object_set_new(self->run->record, "unused_cells",
                        json_pack("{sI sI}", "without_label", (json_int_t)unlabelled,
                                  "without_counts", (json_int_t)empty));
    return CA_OK;
}

static ca_status find_panel_cells(ca_arena *arena, const ca_expression *expression, fitting *self) {
    const ca_coverage *coverage = &expression->coverage;
    CA_NEW_UNSET(arena, self->is_panel, coverage->sets);
    CA_NEW_UNSET(arena, self->is_on_panel, self->reference.cells.total);
    for (int64_t set = 0; set < coverage->sets; set++)
        self->is_panel[set] =
            ca_count_genes(ca_gene_set(coverage, set), coverage->genes) <
            ca_min(ca_classify_defaults.imputing.largest_panel, expression->assays.core.genes / 2);
    for (int64_t cell = 0; cell < self->reference.cells.total; cell++)
        self->is_on_panel[cell] = self->is_panel[coverage->set_of[cell]];
    return CA_OK;
}

static void mark_above(const fitting *self, int64_t cell, int64_t mark, int64_t *marks) {
    for (int32_t node = self->node_of[cell]; node > CA_ROOT;)
        marks[node = self->taxonomy->parent[node]] = mark;
}

/*
 * A cell is coarse if other batches have finer labels than its own. If its own batch has, its label
 * stands for what those leave over, and is a type. A panel's labels do not split those of wide
 * cells.
 */
static ca_status find_coarse(const fitting *self, bool *is_coarse) {
    CA_ARENA(scratch, self->run->context->error);
    const int64_t cells = self->reference.cells.total, batches = self->reference.batches;
    int64_t *marks, *starts, *order;
    CA_NEW(&scratch, marks, self->taxonomy->ids.count);
    CA_NEW(&scratch, starts, batches + 1);
    CA_NEW_UNSET(&scratch, order, cells);
    for (int on_panel = 0; on_panel < 2; on_panel++) {
        for (int64_t cell = 0; cell < cells; cell++)
            if (self->is_on_panel[cell] == on_panel)
                mark_above(self, cell, -1, marks);
        for (int64_t cell = 0; cell < cells; cell++)
            if (self->is_on_panel[cell] == on_panel)
                is_coarse[cell] = self->node_of[cell] >= 0 && marks[self->node_of[cell]];
    }
    ca_order_by_group(self->reference.batch_of, cells, batches, starts, order);
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int64_t at = starts[batch]; at < starts[batch + 1]; at++)
            mark_above(self, order[at], batch + 1, marks);
        for (int64_t at = starts[batch]; at < starts[batch + 1]; at++)
            if (is_coarse[order[at]] && marks[self->node_of[order[at]]] == batch + 1)
                is_coarse[order[at]] = false;
    }
    return CA_OK;
}

/* The types are the nodes of the cells that are not coarse, in the order of their first cells. */
static ca_status find_types(fitting *self) {
    CA_ARENA(scratch, self->run->context->error);
    ca_model *model = self->model;
    const int64_t nodes = self->taxonomy->ids.count, cells = self->reference.cells.total;
    bool *is_coarse;
    int32_t *type_of_node; /* counting from 1 */
    CA_NEW_UNSET(&scratch, is_coarse, cells);
    CA_NEW(&scratch, type_of_node, nodes);
    CA_NEW(self->run->arena, model->labels.items, nodes);
    CA_NEW(self->run->arena, model->label_cells, nodes);
    CA_NEW(self->run->arena, model->label_nodes, nodes);
    CA_TRY(find_coarse(self, is_coarse));
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t node = self->node_of[cell];
        self->type_of[cell] = -1;
        self->coarse += is_coarse[cell];
        if (node < 0 || is_coarse[cell])
            continue;
        if (!type_of_node[node]) {
            model->label_nodes[model->labels.count] = node;
            model->labels.items[model->labels.count++] = self->taxonomy->names.items[node];
            type_of_node[node] = (int32_t)model->labels.count;
        }
        self->type_of[cell] = type_of_node[node] - 1;
        model->label_cells[self->type_of[cell]]++;
    }
    self->reference.type_of = self->type_of;
    self->reference.types = model->labels.count;
    self->reference.sizes = model->label_cells;
    return CA_OK;
}

static ca_status check_types(ca_run *run, const ca_dataset *dataset, const ca_model *model) {
    char labels[512];
    if (model->labels.count < 2 || model->labels.count > CA_MOST_TYPES)
        return ca_fail_on_dataset(
            run->context->error, dataset,
            "training needs from 2 to %d finest labels on cells with counts, and finds "
            "%lld (%s)",
            CA_MOST_TYPES, (long long)model->labels.count,
            ca_names_preview(model->labels, 3, labels, sizeof labels));
    ca_names weak = {0};
    CA_NEW(run->arena, weak.items, model->labels.count);
    json_t *recorded = json_array();
    for (int64_t type = 0; type < model->labels.count; type++)
        if (model->label_cells[type] < WEAK_BELOW) {
            weak.items[weak.count++] = model->labels.items[type];
            json_array_append_new(recorded, ca_json_text(model->labels.items[type]));
        }
    json_object_set_new(run->record, "weak_labels", recorded);
    if (weak.count)
        ca_progress_note(run->context->progress, "weak labels, with fewer than %d cells: %s",
                         WEAK_BELOW, ca_names_preview(weak, 10, labels, sizeof labels));
    return CA_OK;
}

/* Of the cells that have types so far. Each gene's share is its mean over all of those. */
static ca_status find_profiles(ca_run *run, const ca_reference *reference, ca_model *model) {
    CA_ARENA(scratch, run->context->error);
    const int64_t types = reference->types, genes = model->genes.count;
    const ca_grouped_cells typed = {reference->values, reference->type_of + reference->cells.first,
                                    types, .unlog = true};
    double *cells;
    ca_matrix64 sums;
    CA_TRY(ca_gene_sums(run->context, &scratch, typed, &sums));
    CA_TRY(ca_coverage_count(&scratch, &reference->coverage, reference->type_of,
                             reference->cells.total, types, &cells));
    CA_TRY(ca_mean_profiles_new(run->arena, types, genes, &model->profiles));
    CA_NEW(run->arena, model->shares, genes);
#pragma omp parallel for
    for (int64_t gene = 0; gene < genes; gene++) {
        double sum = 0, measured = 0;
        for (int64_t at = gene; at < types * genes; at += genes) {
            ca_profile_set(model->profiles, at, cells[at], sums.data[at],
                           sums.data[types * genes + at]);
            sum += sums.data[at];
            measured += cells[at];
        }
        model->shares[gene] = measured > 0 ? (float)(sum / (CA_TARGET_TOTAL * measured)) : 0;
    }
    return CA_OK;
}

static void report_fit(ca_run *run, const ca_swarm *swarm, const ca_heads_summary *heads) {
    const ca_history *history = &heads->history;
    json_t *epochs = json_array();
    for (int64_t epoch = 0; heads->trained && epoch <= history->epochs; epoch++)
        json_array_append_new(
            epochs, json_pack("{so so}", "training_loss", ca_json_number(history->training[epoch]),
                              "held_out_loss", ca_json_number(history->held_out[epoch])));
    json_object_set_new(
        run->record, "swarm",
        json_pack("{sI sI sI sI so sI so}", "screened_genes", (json_int_t)swarm->genes,
                  "member_genes", (json_int_t)swarm->width, "head_cells",
                  (json_int_t)heads->trained, "held_out_cells", (json_int_t)heads->held_out,
                  "held_out_accuracy", ca_json_number(heads->accuracy), "kept_epoch",
                  (json_int_t)history->kept, "epochs", epochs));
    ca_progress *progress = run->context->progress;
    ca_progress_note(progress, "%lld labels; %lld members, each on %lld of %lld screened genes",
                     (long long)swarm->types, (long long)swarm->members, (long long)swarm->width,
                     (long long)swarm->genes);
    if (heads->held_out)
        ca_progress_note(progress,
                         "kept epoch %lld of %lld: %.1f%% of %lld held-out cells are right",
                         (long long)history->kept, (long long)history->epochs,
                         100 * heads->accuracy, (long long)heads->held_out);
}

/* A first discriminant, of the cells that have types, finds types for the others. */
static ca_status settle_coarse_cells(fitting *self) {
    const ca_context *context = self->run->context;
    CA_ARENA(scratch, context->error);
    const ca_dataset *dataset = self->dataset;
    const int64_t batches = dataset->batches.count + 1;
    ca_discriminant first;
    ca_out_of_fold results = {0};
    int32_t *batch_of;
    bool *has_coarse;
    CA_NEW_UNSET(&scratch, batch_of, dataset->cells.total);
    CA_NEW(&scratch, has_coarse, batches);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        has_coarse[dataset->batch_of[cell] + 1] |=
            self->node_of[cell] >= 0 && self->type_of[cell] < 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int32_t batch = dataset->batch_of[cell] + 1;
        batch_of[cell] = self->node_of[cell] >= 0 && has_coarse[batch] ? batch : -1;
    }
    const ca_cells_to_label asked = {
        self->reference.values, dataset->cells, &self->reference.coverage, batch_of, batches,
        .adapts = true};
    ca_reference teaching = self->reference;
    CA_TRY(ca_spare_panels(&scratch, self->is_panel, &teaching));
    CA_TRY(
        ca_discriminant_fit(context, &scratch, &teaching, self->settings.genes, &first, &results));
    CA_TRY(find_profiles(self->run, &teaching, self->model));
    const ca_trained trained = {&ca_classify_defaults, &first, first.columns, self->model->profiles,
                                .width = self->model->genes.count};
    CA_TRY(ca_settle_coarse_cells(context, &trained, &asked, self->node_of, self->is_on_panel,
                                  self->type_of, self->model, &self->guesses));
    self->reference.types = self->model->labels.count;
    json_object_set_new(self->run->record, "coarse_cells", json_integer(self->coarse));
    return CA_OK;
}

static bool wants_swarm(const fitting *self) {
    for (int at = 0; self->settings.method == METHOD_AUTO && at < ca_swarm_options.count; at++)
        if (g_hash_table_contains(self->run->values, ca_swarm_options.options[at].name))
            return true;
    return self->settings.method == METHOD_SWARM;
}

/* A swarm needs every gene of every cell, so it screens among the best few thousand, imputed. */
static ca_status complete_for_swarm(const ca_context *context, ca_arena *arena,
                                    ca_reference *reference, int32_t **columns) {
    enum { CANDIDATES = 4096 };
    ca_cell_source source = {.values = reference->values, .cells = reference->cells};
    ca_coverage coverage;
    int32_t *group_of;
    CA_TRY(ca_screen_genes(context, arena, reference, CANDIDATES, columns, &source.genes));
    source.columns = *columns;
    CA_TRY(ca_coverage_select(arena, &reference->coverage, source.cells.total, *columns,
                              source.genes, &coverage));
    CA_NEW_UNSET(arena, group_of, source.cells.total);
    for (int64_t cell = 0; cell < source.cells.total; cell++)
        group_of[cell] = reference->type_of[cell] < 0 ? -1 : 0;
    reference->coverage = (ca_coverage){0};
    return ca_impute(context, arena, reference, &source, &coverage, (ca_grouping){group_of, 1},
                     &reference->values);
}

static ca_status fit_swarm(fitting *self) {
    ca_run *run = self->run;
    CA_ARENA(scratch, run->context->error);
    ca_swarm *swarm = &self->model->swarm;
    ca_swarm_settings settings;
    ca_heads_summary summary;
    ca_reference whole = self->reference;
    int32_t *candidates = NULL;
    ca_options_fill(&ca_swarm_options, run->values, &settings);
    if (!ca_coverage_is_whole(&whole.coverage))
        CA_TRY(complete_for_swarm(run->context, &scratch, &whole, &candidates));
    CA_TRY(ca_swarm_fit(run->context, run->arena, &settings, &whole, swarm, &summary));
    report_fit(run, swarm, &summary);
    for (int64_t gene = 0; candidates && gene < swarm->genes; gene++)
        swarm->columns[gene] = candidates[swarm->columns[gene]];
    if (candidates)
        CA_TRY(ca_keep_genes(scratch.error, self->reference.values, swarm->columns, swarm->genes));
    return ca_coverage_select(run->arena, &self->reference.coverage, whole.cells.total,
                              swarm->columns, swarm->genes, &self->reference.coverage);
}

/* Without a swarm, the discriminant's genes are the screened ones. */
static ca_status adopt_genes(const fitting *self) {
    ca_discriminant *fitted = &self->model->discriminant;
    ca_swarm *swarm = &self->model->swarm;
    *swarm = (ca_swarm){.types = fitted->types, .genes = fitted->genes, .columns = fitted->columns};
    CA_NEW_UNSET(self->run->arena, fitted->columns, fitted->genes);
    for (int32_t gene = 0; gene < fitted->genes; gene++)
        fitted->columns[gene] = gene;
    return ca_keep_genes(self->run->context->error, self->reference.values, swarm->columns,
                         swarm->genes);
}

static ca_status fit_discriminant(const fitting *self, float **out_of_fold) {
    ca_run *run = self->run;
    ca_discriminant *fitted = &self->model->discriminant;
    ca_out_of_fold results = {.spends_matrix = self->only_to_fit && !out_of_fold,
                              .type_of = self->type_of};
    ca_progress_stage(run->context->progress, "Fitting the discriminant");
    if (out_of_fold) {
        CA_NEW(run->arena, *out_of_fold, self->reference.cells.count * self->reference.types);
        results.probabilities = *out_of_fold;
    }
    CA_TRY(ca_discriminant_fit(run->context, run->arena, &self->reference, self->settings.genes,
                               fitted, &results));
    json_object_set_new(run->record, "discriminant",
                        json_pack("{sI sI so}", "genes", (json_int_t)fitted->genes,
                                  "held_out_cells", (json_int_t)results.cells, "held_out_accuracy",
                                  ca_json_number(results.accuracy)));
    if (self->model->swarm.members)
        return CA_OK;
    if (results.cells)
        ca_progress_note(run->context->progress,
                         "%lld labels on %lld genes: %.1f%% of %lld held-out cells are right",
                         (long long)fitted->types, (long long)fitted->genes, 100 * results.accuracy,
                         (long long)results.cells);
    return adopt_genes(self);
}

static ca_status fit_parts(fitting *self, float **out_of_fold) {
    CA_ARENA(scratch, self->run->context->error);
    if (self->coarse) {
        ca_progress_stage(self->run->context->progress, "Finding types for coarse labels");
        CA_TRY(settle_coarse_cells(self));
    }
    CA_TRY(ca_spare_panels(&scratch, self->is_panel, &self->reference));
    CA_TRY(find_profiles(self->run, &self->reference, self->model));
    if (wants_swarm(self))
        CA_TRY(fit_swarm(self));
    CA_TRY(fit_discriminant(self, out_of_fold));
    if (out_of_fold)
        ca_first_guesses_blend(&self->guesses, self->model, *out_of_fold);
    return CA_OK;
}

ca_status ca_model_fit(ca_run *run, const ca_dataset *dataset, const ca_expression *expression,
                       const ca_placement *placement, ca_model *model, float **out_of_fold) {
    CA_ARENA(scratch, run->context->error);
    ca_expression_settings normalizing;
    fitting self = {run, dataset, .taxonomy = &model->taxonomy, .model = model,
                    .reference = {expression->values, dataset->cells, .batch_of = dataset->batch_of,
                                  .batches = dataset->batches.count,
                                  .coverage = expression->coverage}};
    ca_options_fill(&ca_expression_options, run->values, &normalizing);
    ca_options_fill(&ca_fitting_options, run->values, &self.settings);
    *model = (ca_model){.taxonomy = placement->taxonomy,
                        .genes = expression->genes,
                        .aliases = expression->aliases,
                        .totals_all_genes = normalizing.total_genes == CA_TOTAL_ALL,
                        .adapts = !self.settings.no_adapt};
    self.only_to_fit = expression->only_to_fit;
    self.guesses.arena = out_of_fold ? &scratch : NULL;
    CA_NEW_UNSET(&scratch, self.node_of, dataset->cells.total);
    CA_NEW_UNSET(&scratch, self.type_of, dataset->cells.total);
    CA_TRY(drop_unusable(&self, placement->node_of, expression));
    CA_TRY(ca_slabs_narrow(expression->values, expression->sample));
    CA_TRY(find_panel_cells(&scratch, expression, &self));
    CA_TRY(find_types(&self));
    CA_TRY(check_types(run, dataset, model));
    CA_TRY(ca_typical_depth(run->context->comm, expression, dataset->cells, self.node_of,
                            &model->depth));
    const ca_status status = fit_parts(&self, out_of_fold);
    if (status != CA_OK) {
        ca_blame_dataset(run->context->error, dataset);
        return status;
    }
    CA_TRY(ca_model_add_lineages(run, placement, model));
    return ca_slabs_narrow(expression->values, NULL);
}

int64_t ca_discriminant_genes(const ca_run *run) {
    fitting_settings settings;
    ca_options_fill(&ca_fitting_options, run->values, &settings);
    return settings.genes;
}
