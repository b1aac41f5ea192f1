#include "model/coarse_cells.h"
#include "preprocess/preprocess.h"
#include "preprocess/value_kinds.h"

/* scSorterDL's paper asks for at least this many cells of a type. */
enum { WEAK_BELOW = 20 };

typedef struct {
    const ca_context *context;
    ca_arena *arena;
    const ca_placed_cells *placed;
    const ca_model_settings *settings;
    ca_model *model;
    ca_fit_summary *summary;
    int32_t *type_of; /* for every cell; -1 for one that takes no part, or no part yet */
    ca_reference reference;
    ca_first_guesses guesses;
    bool has_families;
} fitting;

/* The types are the nodes of the cells that are not coarse, in the order of their first cells. */
static ca_status find_types(fitting *self) {
    CA_ARENA(scratch, self->context->error);
    ca_model *model = self->model;
    const int64_t nodes = model->taxonomy.ids.count, cells = self->reference.cells.total;
    bool *is_coarse;
    int32_t *type_of_node; /* counting from 1 */
    CA_NEW_UNSET(&scratch, is_coarse, cells);
    CA_NEW(&scratch, type_of_node, nodes);
    CA_NEW(self->arena, model->labels.items, nodes);
    CA_NEW(self->arena, model->label_cells, nodes);
    CA_NEW(self->arena, model->label_nodes, nodes);
    CA_TRY(ca_find_coarse_cells(self->placed, &model->taxonomy, is_coarse, scratch.error));
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t node = self->placed->node_of[cell];
        self->type_of[cell] = -1;
        self->summary->coarse_cells += is_coarse[cell];
        if (node < 0 || is_coarse[cell])
            continue;
        if (!type_of_node[node]) {
            model->label_nodes[model->labels.count] = node;
            model->labels.items[model->labels.count++] = model->taxonomy.names.items[node];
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

ca_status ca_check_type_count(ca_model_method method, ca_names labels, ca_error *error) {
    const int most = method == CA_BY_SWARM ? CA_MOST_SWARM_TYPES : CA_MOST_TYPES;
    if (labels.count >= 2 && labels.count <= most)
        return CA_OK;
    return ca_fail(error,
                   "training%s needs from 2 to %d finest labels on cells with counts, and finds "
                   "%lld (%s)",
                   method == CA_BY_SWARM ? " a swarm" : "", most, (long long)labels.count,
                   CA_PREVIEW(labels, 3, 512));
}

static ca_status check_types(const fitting *self) {
    const ca_model *model = self->model;
    ca_names *weak = &self->summary->weak_labels;
    char labels[512];
    CA_TRY(ca_check_type_count(self->settings->method, model->labels, self->context->error));
    CA_NEW(self->arena, weak->items, model->labels.count);
    for (int64_t type = 0; type < model->labels.count; type++)
        if (model->label_cells[type] < WEAK_BELOW)
            weak->items[weak->count++] = model->labels.items[type];
    if (weak->count)
        ca_progress_note(self->context->progress, "weak labels, with fewer than %d cells: %s",
                         WEAK_BELOW, ca_names_preview(*weak, 10, labels, sizeof labels));
    return CA_OK;
}

/* Of the cells that have types so far. Each gene's share is its mean over all of those. */
static ca_status find_profiles(const ca_context *context, ca_arena *arena,
                               const ca_reference *reference, ca_model *model) {
    CA_ARENA(scratch, context->error);
    const int64_t types = reference->types, genes = model->genes.count;
    const ca_grouped_cells typed = {reference->values, reference->type_of + reference->cells.first,
                                    types, .unlog = true};
    double *cells;
    ca_matrix64 sums;
    CA_TRY(ca_gene_sums(context, &scratch, typed, &sums));
    CA_TRY(ca_coverage_count(&scratch, &reference->coverage, reference->type_of,
                             reference->cells.total, types, &cells));
    CA_TRY(ca_mean_profiles_new(arena, types, genes, &model->profiles));
    CA_NEW(arena, model->shares, genes);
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

/* What comes before the discriminant: any families, and the profiles of those or of the types. */
static ca_status describe_types(const fitting *self, ca_arena *arena, const ca_reference *reference,
                                ca_families *families) {
    CA_ARENA(scratch, arena->error);
    ca_reference grouped;
    if (self->has_families)
        CA_TRY(ca_families_find(self->context, arena, reference, families,
                                &self->summary->type_means));
    CA_TRY(ca_reference_of_families(&scratch, reference, families, &grouped));
    return find_profiles(self->context, arena, &grouped, self->model);
}

static ca_status fit_types(const fitting *self, ca_arena *arena, const ca_reference *reference,
                           ca_discriminant *fitted, ca_families *families,
                           ca_out_of_fold *results) {
    const int64_t genes = self->settings->discriminant_genes;
    return families->count
               ? ca_families_fit(self->context, arena, reference, genes, fitted, families, results)
               : ca_discriminant_fit(self->context, arena, reference, genes, fitted, results);
}

/* A first discriminant, of the cells that have types, finds types for the others. */
static ca_status settle_coarse_cells(fitting *self) {
    const ca_context *context = self->context;
    CA_ARENA(scratch, context->error);
    const int32_t *node_of = self->placed->node_of;
    ca_reference typed = self->reference;
    ca_discriminant first;
    ca_families families = {0};
    ca_trained trained;
    ca_out_of_fold results = {0};
    int32_t *batch_of;
    bool *has_coarse;
    ca_progress_stage(context->progress, "Finding types for coarse labels");
    CA_NEW_UNSET(&scratch, batch_of, typed.cells.total);
    CA_NEW(&scratch, has_coarse, typed.batches + 1);
    for (int64_t cell = 0; cell < typed.cells.total; cell++)
        has_coarse[typed.batch_of[cell] + 1] |= node_of[cell] >= 0 && self->type_of[cell] < 0;
    for (int64_t cell = 0; cell < typed.cells.total; cell++) {
        const int32_t batch = typed.batch_of[cell] + 1;
        batch_of[cell] = node_of[cell] >= 0 && has_coarse[batch] ? batch : -1;
    }
    const ca_cells_to_label asked = {typed.values, typed.cells,       &typed.coverage,
                                     batch_of,     typed.batches + 1, .adapts = true};
    CA_TRY(ca_spare_panels(&scratch, self->placed->is_panel, &typed));
    CA_TRY(describe_types(self, &scratch, &typed, &families));
    CA_TRY(fit_types(self, &scratch, &typed, &first, &families, &results));
    CA_TRY(ca_trained_new(&scratch, &first, &families, NULL, self->model->genes.count, &trained));
    trained.profiles = self->model->profiles;
    CA_TRY(ca_settle_coarse_cells(context, &trained, &asked, self->placed, self->type_of,
                                  self->model, &self->guesses));
    self->reference.types = self->model->labels.count;
    return CA_OK;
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

static void note_swarm(ca_progress *progress, const ca_swarm *swarm,
                       const ca_heads_summary *heads) {
    ca_progress_note(progress, "%lld labels; %lld members, each on %lld of %lld screened genes",
                     (long long)swarm->types, (long long)swarm->members, (long long)swarm->width,
                     (long long)swarm->genes);
    if (heads->held_out)
        ca_progress_note(progress,
                         "kept epoch %lld of %lld: %.1f%% of %lld held-out cells are right",
                         (long long)heads->history.kept, (long long)heads->history.epochs,
                         100 * heads->accuracy, (long long)heads->held_out);
}

static ca_status fit_discriminant(const fitting *self) {
    ca_fit_summary *summary = self->summary;
    const bool is_wanted = self->settings->wants_out_of_fold;
    ca_progress_stage(self->context->progress, "Fitting the discriminant");
    if (is_wanted)
        CA_TRY(ca_probabilities_new(self->arena, self->reference.cells.count, self->reference.types,
                                    !self->has_families, &summary->out_of_fold));
    ca_out_of_fold results = {.probabilities = summary->out_of_fold,
                              .spends_matrix = self->placed->spends_matrix && !is_wanted,
                              .type_of = self->type_of};
    CA_TRY(fit_types(self, self->arena, &self->reference, &self->model->discriminant,
                     &self->model->families, &results));
    summary->held_out_cells = results.cells;
    summary->held_out_accuracy = results.accuracy;
    if (is_wanted)
        ca_first_guesses_blend(&self->guesses, self->model, summary->out_of_fold.values);
    return CA_OK;
}

static void mark_columns(const ca_discriminant *fitted, bool *is_used) {
    for (int64_t gene = 0; gene < fitted->genes; gene++)
        is_used[fitted->columns[gene]] = true;
}

static void renumber_columns(const ca_discriminant *fitted, const int32_t *number_of) {
    for (int64_t gene = 0; gene < fitted->genes; gene++)
        fitted->columns[gene] = number_of[fitted->columns[gene]];
}

/* The screened genes are those of the discriminants, whose columns then number them. */
static ca_status list_screened(ca_arena *arena, ca_model *model) {
    CA_ARENA(scratch, arena->error);
    const ca_families *families = &model->families;
    bool *is_used;
    int32_t *number_of;
    CA_NEW(&scratch, is_used, model->genes.count);
    CA_NEW(&scratch, number_of, model->genes.count);
    CA_NEW_UNSET(arena, model->screened, model->genes.count);
    mark_columns(&model->discriminant, is_used);
    for (int64_t at = 0; at < families->count; at++)
        mark_columns(&families->items[at].discriminant, is_used);
    for (int32_t gene = 0; gene < model->genes.count; gene++)
        if (is_used[gene])
            model->screened[number_of[gene] = (int32_t)model->screened_count++] = gene;
    renumber_columns(&model->discriminant, number_of);
    for (int64_t at = 0; at < families->count; at++)
        renumber_columns(&families->items[at].discriminant, number_of);
    return CA_OK;
}

static ca_status fit_by_discriminant(fitting *self) {
    ca_progress *progress = self->context->progress;
    ca_model *model = self->model;
    CA_TRY(fit_discriminant(self));
    CA_TRY(list_screened(self->arena, model));
    if (self->has_families)
        ca_progress_note(progress, "the labels form %lld families, each with genes of its own",
                         (long long)model->families.count);
    if (self->summary->held_out_cells)
        ca_progress_note(
            progress, "%lld labels on %lld genes: %.1f%% of %lld held-out cells are right",
            (long long)model->labels.count, (long long)model->screened_count,
            100 * self->summary->held_out_accuracy, (long long)self->summary->held_out_cells);
    if (self->has_families && self->placed->spends_matrix && !self->settings->wants_out_of_fold)
        ca_slabs_clear(self->reference.values);
    return ca_keep_genes(self->context->error, self->reference.values, model->screened,
                         model->screened_count);
}

static ca_status fit_swarm(const fitting *self, ca_swarm *swarm) {
    const ca_context *context = self->context;
    CA_ARENA(scratch, context->error);
    ca_reference whole = self->reference;
    int32_t *candidates = NULL;
    if (!ca_coverage_is_whole(&whole.coverage))
        CA_TRY(complete_for_swarm(context, &scratch, &whole, &candidates));
    CA_TRY(ca_swarm_fit(context, self->arena, &self->settings->swarm, &whole, swarm,
                        &self->summary->heads));
    note_swarm(context->progress, swarm, &self->summary->heads);
    if (!candidates)
        return CA_OK;
    for (int64_t gene = 0; gene < swarm->genes; gene++)
        swarm->columns[gene] = candidates[swarm->columns[gene]];
    return ca_keep_genes(context->error, self->reference.values, swarm->columns, swarm->genes);
}

/* The swarm screens the genes, and the discriminant chooses among those. */
static ca_status fit_by_swarm(fitting *self) {
    ca_model *model = self->model;
    ca_coverage *coverage = &self->reference.coverage;
    CA_NEW(self->arena, model->swarm, 1);
    CA_TRY(fit_swarm(self, model->swarm));
    model->screened = model->swarm->columns;
    model->screened_count = model->swarm->genes;
    CA_TRY(ca_coverage_select(self->arena, coverage, self->reference.cells.total, model->screened,
                              model->screened_count, coverage));
    return fit_discriminant(self);
}

ca_status ca_model_fit(const ca_context *context, ca_arena *arena, const ca_placed_cells *placed,
                       const ca_model_settings *settings, ca_model *model,
                       ca_fit_summary *summary) {
    CA_ARENA(scratch, context->error);
    fitting self = {context, arena, placed, settings, model, summary, .reference = placed->cells};
    *summary = (ca_fit_summary){0};
    model->adapts = !settings->no_adapt;
    CA_NEW_UNSET(&scratch, self.type_of, placed->cells.cells.total);
    CA_TRY(find_types(&self));
    CA_TRY(check_types(&self));
    self.has_families =
        settings->method == CA_BY_DISCRIMINANT && model->labels.count > CA_MOST_FLAT_TYPES;
    self.guesses.arena = settings->wants_out_of_fold && !self.has_families ? &scratch : NULL;
    if (summary->coarse_cells)
        CA_TRY(settle_coarse_cells(&self));
    CA_TRY(ca_spare_panels(&scratch, placed->is_panel, &self.reference));
    CA_TRY(describe_types(&self, arena, &self.reference, &model->families));
    return settings->method == CA_BY_SWARM ? fit_by_swarm(&self) : fit_by_discriminant(&self);
}
