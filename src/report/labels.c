/* The report.html of labelled cells. */
#include "report/report.h"

#include <string.h>

/* Later samples are shown as one. A larger tree gets no votes, whose matrix is its square. */
enum { MOST_SAMPLES = 5000, MOST_VOTING_NODES = 2000 };

/* A column with more values, and more than twice the nodes, holds no labels. */
enum { MOST_TRUE_LABELS = 3000 };

/* Confidence runs from 0 to 1, and novelty, as a logarithm to base 2, from -4 to 4. */
enum { CONFIDENCE_BINS = 20, NOVELTY_BINS = 32, NOVELTY_RANGE = 4 };

/* Probabilities are summed in whole units, so that the order of the ranks does not show. */
enum { VOTE_UNIT = 4096 };

/* Cells with fewer genes in common are mapped on all that any has. */
enum { FEWEST_COMMON_GENES = 20 };

struct ca_label_report {
    const ca_context *context;
    ca_arena *arena;
    const ca_dataset *dataset;
    const ca_taxonomy *taxonomy;
    int64_t map_cells;
    ca_groups truth;
    ca_annotated *annotated; /* NULL for folds */

    /* For every cell: its label, or -1 if it is not counted, and its best label. Both are nodes. */
    int32_t *node, *best;
    float *confidence, *novelty;
    int64_t *votes, voting; /* that many nodes by as many: labels by their cells' probabilities */
};

ca_status ca_label_report_new(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                              const ca_taxonomy *taxonomy, const ca_report_settings *settings,
                              const char *truth_key, ca_label_report **report) {
    *report = NULL;
    if (settings->no_report)
        return CA_OK;
    const int64_t cells = dataset->cells.total, nodes = taxonomy->ids.count;
    const int most_true = (int)CLAMP(2 * nodes, MOST_TRUE_LABELS, UINT16_MAX);
    ca_label_report *self;
    CA_NEW(arena, self, 1);
    *self = (ca_label_report){context,
                              arena,
                              dataset,
                              taxonomy,
                              settings->map_cells,
                              .voting = nodes > MOST_VOTING_NODES ? 0 : nodes};
    CA_NEW_NONE(arena, self->node, cells);
    CA_NEW(arena, self->best, cells);
    CA_NEW(arena, self->confidence, cells);
    CA_NEW(arena, self->novelty, cells);
    CA_NEW(arena, self->votes, self->voting * self->voting);
    if (truth_key)
        CA_TRY(ca_groups_read(context, arena, dataset, truth_key, CA_ACROSS_FILES, &self->truth));
    if (nodes > UINT16_MAX)
        return ca_fail(context->error, "a report takes up to %d nodes; give --no-report",
                       UINT16_MAX);
    if (self->truth.names.count > most_true)
        return ca_fail(context->error,
                       "'%s' has more than %d values; does --truth-key name the right column?",
                       truth_key, most_true);
    *report = self;
    return CA_OK;
}

/* The last bits may depend on the threads. */
static float rounded(float value) {
    return roundf(value * 1e4F) / 1e4F;
}

ca_status ca_label_report_add(ca_label_report *report, ca_annotated *annotated) {
    if (!report)
        return CA_OK;
    CA_ARENA(scratch, report->context->error);
    const ca_model *model = annotated->model;
    const ca_query *query = &annotated->query;
    const ca_labelling *labelling = &annotated->labelling;
    const ca_share cells = report->dataset->cells;
    const int64_t types = model->labels.count, voting = report->voting;
    int64_t *sums;
    CA_NEW(&scratch, sums, voting * types);
    for (int64_t cell = 0; cell < cells.total; cell++) {
        if (query->left_out && query->left_out[cell])
            continue;
        report->node[cell] = ca_is_counted(labelling->reason[cell]) ? labelling->node[cell] : -1;
        report->best[cell] = model->label_nodes[labelling->best[cell]];
        if (report->node[cell] >= report->taxonomy->ids.count) /* a lineage of one fold's model */
            report->node[cell] = report->best[cell];
        report->confidence[cell] = rounded(labelling->confidence[cell]);
        report->novelty[cell] = rounded(labelling->novelty[cell]);
        if (!voting || report->node[cell] < 0 || !ca_share_holds(cells, cell))
            continue;
        const ca_probabilities row =
            ca_probabilities_row(labelling->probabilities, cell - cells.first);
        for (int64_t at = 0; at < row.width; at++)
            sums[report->node[cell] * types + ca_type_at(row, at)] +=
                lrintf(row.values[at] * VOTE_UNIT);
    }
    CA_TRY(ca_comm_all(report->context->comm, CA_SUM, sums, voting * types));
    for (int64_t at = 0; at < voting * types; at++)
        report->votes[at / types * voting + model->label_nodes[at % types]] += sums[at];
    report->annotated = query->left_out ? NULL : annotated;
    return CA_OK;
}

ca_status ca_label_report_keep(ca_label_report *report, ca_checkpoint *checkpoint) {
    if (!report)
        return CA_OK;
    const int64_t cells = report->dataset->cells.total;
    CA_TRY(CA_KEEP(checkpoint, report->node, cells));
    CA_TRY(CA_KEEP(checkpoint, report->best, cells));
    CA_TRY(CA_KEEP(checkpoint, report->confidence, cells));
    CA_TRY(CA_KEEP(checkpoint, report->novelty, cells));
    return CA_KEEP(checkpoint, report->votes, report->voting * report->voting);
}

static ca_status set_votes(const ca_label_report *self, json_t *document) {
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(ca_page_entry));
    for (int64_t at = 0; at < self->voting * self->voting; at++) {
        const ca_page_entry entry = {(uint16_t)(at / self->voting), (uint16_t)(at % self->voting),
                                     (float)self->votes[at] / VOTE_UNIT};
        if (self->votes[at])
            g_array_append_val(entries, entry);
    }
    return ca_json_set_entries(document, "votes", (const ca_page_entry *)entries->data,
                               entries->len, self->context->error);
}

static ca_status set_counts(const ca_label_report *self, json_t *object, const char *name,
                            ca_page_axis rows, ca_page_axis columns) {
    return ca_json_set_counts(object, name, rows, columns, self->dataset->cells.total,
                              self->context->error);
}

static ca_page_axis nodes_of(const ca_label_report *self) {
    return (ca_page_axis){self->node, self->taxonomy->ids.count};
}

static ca_status set_nodes(const ca_label_report *self, json_t *document) {
    CA_ARENA(scratch, self->context->error);
    const ca_taxonomy *taxonomy = self->taxonomy;
    ca_names names;
    json_t *nodes = json_array();
    int64_t *cells;
    double *confidence;
    CA_TRY(ca_json_set(document, "nodes", nodes, scratch.error));
    CA_TRY(ca_label_names(&scratch, taxonomy->names, &names));
    CA_NEW(&scratch, cells, taxonomy->ids.count);
    CA_NEW(&scratch, confidence, taxonomy->ids.count);
    for (int64_t cell = 0; cell < self->dataset->cells.total; cell++)
        if (self->node[cell] >= 0) {
            cells[self->node[cell]]++;
            confidence[self->node[cell]] += self->confidence[cell];
        }
    for (int32_t node = 0; node < taxonomy->ids.count; node++) {
        CA_TRY(ca_json_append(
            nodes,
            json_pack("{so si sI so so*}", "name", ca_json_text(names.items[node]), "parent",
                      taxonomy->parent[node], "own", (json_int_t)cells[node], "confidence",
                      ca_json_number(confidence[node] / (double)ca_max(cells[node], 1)), "term",
                      taxonomy->terms.count ? ca_json_term(taxonomy->terms.items[node],
                                                           taxonomy->term_names.items[node])
                                            : NULL),
            scratch.error));
    }
    return CA_OK;
}

static ca_status set_composition(const ca_label_report *self, ca_groups samples, const ca_map *map,
                                 json_t *document) {
    CA_ARENA(scratch, self->context->error);
    const int32_t named = (int32_t)ca_min(samples.names.count, MOST_SAMPLES);
    int32_t *sample_of;
    CA_NEW_UNSET(&scratch, sample_of, self->dataset->cells.total);
    for (int64_t cell = 0; cell < self->dataset->cells.total; cell++)
        sample_of[cell] = samples.group_of[cell] < 0 ? named : MIN(samples.group_of[cell], named);
    CA_TRY(ca_json_set(document, "samples", ca_json_names((ca_names){samples.names.items, named}),
                       scratch.error));
    CA_TRY(ca_report_set_map_column(document, map, "sample", sample_of, scratch.error));
    return set_counts(self, document, "composition", (ca_page_axis){sample_of, named + 1},
                      nodes_of(self));
}

static int32_t bin_of(double share, int32_t bins) {
    return (int32_t)fmin(fmax(share * bins, 0), bins - 1);
}

static ca_status set_histograms(const ca_label_report *self, const ca_evaluation *tested,
                                json_t *document) {
    CA_ARENA(scratch, self->context->error);
    const int64_t cells = self->dataset->cells.total;
    int32_t *bins, *kinds;
    CA_NEW_UNSET(&scratch, bins, cells);
    CA_NEW_UNSET(&scratch, kinds, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        bins[cell] = bin_of(0.5 + log2f(self->novelty[cell]) / (2.0 * NOVELTY_RANGE), NOVELTY_BINS);
        kinds[cell] = self->node[cell] < 0 ? -1 : self->node[cell] != CA_ROOT;
    }
    CA_TRY(set_counts(self, document, "novelty", (ca_page_axis){kinds, 2},
                      (ca_page_axis){bins, NOVELTY_BINS}));
    for (int64_t cell = 0; cell < cells; cell++) {
        bins[cell] = bin_of(self->confidence[cell], CONFIDENCE_BINS);
        if (tested)
            kinds[cell] =
                tested->predicted[cell] < 0 ? -1 : tested->predicted[cell] == tested->truth[cell];
    }
    const ca_page_axis confidence = {bins, CONFIDENCE_BINS};
    CA_TRY(set_counts(self, document, "confidence", nodes_of(self), confidence));
    return tested ? set_counts(self, document, "calibration", (ca_page_axis){kinds, 2}, confidence)
                  : CA_OK;
}

static ca_status set_truth(const ca_label_report *self, const ca_evaluation *tested,
                           const ca_map *map, json_t *document) {
    ca_error *error = self->context->error;
    const ca_names names = tested ? tested->labels : self->truth.names;
    const ca_page_axis rows = {tested ? tested->truth : self->truth.group_of, names.count};
    const ca_page_axis columns = {tested ? tested->predicted : self->node,
                                  self->taxonomy->ids.count};
    json_t *truth = json_pack("{so}", "names", ca_json_names(names));
    CA_TRY(ca_json_set(document, "truth", truth, error));
    CA_TRY(ca_report_set_map_column(document, map, "truth", rows.of, error));
    CA_TRY(set_counts(self, truth, "counts", rows, columns));
    if (!tested)
        return CA_OK;
    CA_TRY(ca_json_set_scores(truth, "scores", tested, false, error));
    return ca_report_set_map_column(document, map, "predicted", tested->predicted, error);
}

static ca_status set_verdicts(const ca_label_report *self, const ca_evaluation *tested,
                              json_t *document) {
    ca_error *error = self->context->error;
    json_t *verdicts = json_object();
    CA_TRY(ca_json_set(document, "verdicts", verdicts, error));
    if (tested)
        return ca_json_set_verdicts(verdicts, "batches", &tested->verdicts, error);
    CA_TRY(ca_json_set_verdicts(verdicts, "batches", &self->annotated->batch_verdicts, error));
    return ca_json_set_verdicts(verdicts, "samples", &self->annotated->sample_verdicts, error);
}

static json_t *list_markers(const ca_model *model, const ca_marker_set *set) {
    json_t *list = json_array();
    for (const ca_marker_gene *marker = set->items; marker < set->items + set->count; marker++)
        json_array_append_new(
            list,
            json_pack("[o o]",
                      ca_json_text(ca_gene_symbol(model->genes, model->aliases, marker->gene)),
                      ca_json_number(round(marker->rise / M_LN2 * 100) / 100)));
    return list;
}

static ca_status set_groups(const ca_annotated *annotated, const ca_map *map, json_t *document,
                            ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_new_types *groups = &annotated->labelling.groups;
    json_t *list = json_array();
    ca_names names;
    int64_t *sizes;
    CA_TRY(ca_json_set(
        document, "unknown",
        json_pack("{so so}", "groups", list, "weight", CA_JSON_PACKED(map->weights, map->count)),
        error));
    CA_TRY(ca_group_names(&scratch, groups, &names));
    CA_NEW(&scratch, sizes, groups->count + 1);
    for (int64_t cell = 0; cell < annotated->query.dataset->cells.total; cell++)
        sizes[groups->group_of[cell] + 1]++;
    for (int64_t group = 0; group < groups->count; group++)
        CA_TRY(ca_json_append(list,
                              json_pack("{ss sI sf so}", "name", names.items[group], "cells",
                                        (json_int_t)sizes[group + 1], "counts",
                                        round(annotated->group_depths[group]), "markers",
                                        list_markers(annotated->model, &groups->markers[group])),
                              error));
    return ca_report_set_map_column(document, map, "group", groups->group_of, error);
}

static ca_status describe(const ca_label_report *self, const ca_evaluation *tested,
                          const ca_map *map, json_t *document) {
    ca_error *error = self->context->error;
    const ca_annotated *annotated = self->annotated;
    const ca_groups batches = {self->dataset->batches, self->dataset->batch_of};
    CA_TRY(set_nodes(self, document));
    CA_TRY(set_verdicts(self, tested, document));
    CA_TRY(set_composition(self, tested ? batches : annotated->samples, map, document));
    CA_TRY(set_histograms(self, tested, document));
    CA_TRY(set_votes(self, document));
    CA_TRY(ca_report_set_map_column(document, map, "node", self->node, error));
    CA_TRY(ca_report_set_map_column(document, map, "best", self->best, error));
    CA_TRY(ca_report_set_map_column(document, map, "confidence", self->confidence, error));
    CA_TRY(ca_report_set_map_column(document, map, "novelty", self->novelty, error));
    if (tested || self->truth.group_of)
        CA_TRY(set_truth(self, tested, map, document));
    if (!annotated)
        return CA_OK;
    if (annotated->labelling.groups.count && map->count)
        CA_TRY(set_groups(annotated, map, document, error));
    CA_TRY(ca_json_set_shifts(document, annotated, error));
    return ca_report_set_model(document, annotated->model, &annotated->query, error);
}

static ca_status find_usable_genes(ca_arena *arena, const ca_coverage *coverage, bool **is_usable) {
    CA_NEW_UNSET(arena, *is_usable, coverage->genes);
    memset(*is_usable, true, (size_t)coverage->genes);
    for (int64_t set = 0; set < coverage->sets; set++)
        ca_intersect_genes(*is_usable, ca_gene_set(coverage, set), coverage->genes);
    if (ca_count_genes(*is_usable, coverage->genes) < FEWEST_COMMON_GENES)
        memset(*is_usable, true, (size_t)coverage->genes);
    return CA_OK;
}

/* Unknown cells are told apart by their best labels, so that a small new type is drawn whole. */
/* Cutting unpacks the rows, so all but the map's go first. */
static ca_status screen_mapped_cells(const ca_label_report *self, const ca_map *map,
                                     ca_expression *expression) {
    const ca_share cells = self->dataset->cells;
    ca_query *query = &self->annotated->query;
    int32_t *is_mapped;
    CA_NEW_NONE(self->arena, is_mapped, cells.count);
    for (int64_t at = 0; at < map->count; at++)
        if (ca_share_holds(cells, map->cells[at]))
            is_mapped[map->cells[at] - cells.first] = 0;
    CA_TRY(ca_slabs_narrow(query->expression.values, is_mapped));
    CA_TRY(ca_query_screen(self->arena, self->annotated->model, query));
    *expression = query->expression;
    return CA_OK;
}

static ca_status make_map(ca_arena *arena, const ca_label_report *self, ca_expression *expression,
                          json_t *document, ca_map *map) {
    const ca_context *context = self->context;
    CA_ARENA(scratch, context->error);
    const ca_share cells = self->dataset->cells;
    const int32_t nodes = (int32_t)self->taxonomy->ids.count;
    int32_t *group_of;
    bool *is_usable;
    ca_names names;
    CA_NEW_UNSET(&scratch, group_of, cells.total);
    for (int64_t cell = 0; cell < cells.total; cell++) {
        group_of[cell] = self->node[cell] == CA_ROOT ? nodes + self->best[cell] : self->node[cell];
        if (!expression->is_sampled[cell] || expression->is_empty[cell])
            group_of[cell] = -1;
    }
    CA_TRY(ca_map_draw(arena, context->seed, group_of, cells.total, 2 * (int64_t)nodes,
                       self->map_cells, map));
    if (self->annotated)
        CA_TRY(screen_mapped_cells(self, map, expression));
    CA_TRY(find_usable_genes(&scratch, &expression->coverage, &is_usable));
    CA_TRY(ca_map_connect_by_genes(context, arena, expression->values, cells, is_usable, map));
    CA_TRY(ca_dataset_gather_names(context->comm, &scratch, self->dataset, map->cells, map->count,
                                   &names));
    return context->comm->rank == 0 ? ca_report_set_map(document, map, names, context->error)
                                    : CA_OK;
}

/* Folds have left no matrix, and have said all that reading its sample again would. */
static ca_status find_expression(ca_arena *arena, const ca_label_report *self,
                                 const ca_expression_settings *reading, ca_expression *expression) {
    if (!self->annotated) {
        ca_context quiet = *self->context;
        ca_expression_settings sampled = *reading;
        quiet.progress = &(ca_progress){0};
        sampled.only_to_fit = true;
        CA_TRY(ca_expression_join(&quiet, arena, self->dataset, &sampled, expression));
        return ca_slabs_narrow(expression->values, expression->sample);
    }
    *expression = self->annotated->query.expression;
    return CA_OK;
}

ca_status ca_output_label_report(ca_output *output, ca_label_report *report,
                                 const ca_evaluation *tested,
                                 const ca_expression_settings *reading) {
    if (!report)
        return CA_OK;
    const ca_context *context = report->context;
    CA_ARENA(scratch, context->error);
    json_auto_t *document = json_object();
    ca_expression expression;
    ca_map map;
    ca_progress_stage(context->progress, "Writing the report");
    CA_TRY(find_expression(&scratch, report, reading, &expression));
    CA_TRY(make_map(&scratch, report, &expression, document, &map));
    if (report->annotated && report->annotated->model->swarm)
        CA_TRY(ca_report_set_members(context, report->annotated, report->node, &map, document));
    if (context->comm->rank != 0)
        return CA_OK;
    CA_TRY(describe(report, tested, &map, document));
    return ca_output_report(context, output, report->dataset, document);
}
