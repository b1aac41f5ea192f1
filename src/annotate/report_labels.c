#include "annotate/report_labels.h"

#include "annotate/report_members.h"
#include "annotate/report_model.h"

#include <string.h>

typedef struct {
    const char *truth_key;
} truth_settings;

static const ca_option options[] = {
    {"truth-key", CA_TEXT, offsetof(truth_settings, truth_key), "COLUMN",
     .help = "Compare the labels with this column, in the report"},
};

const ca_option_group ca_truth_options = CA_OPTION_GROUP("Report", options, truth_settings);

/* Later samples are shown as one. A larger tree gets no votes, whose matrix is its square. */
enum { MOST_SAMPLES = 5000, MOST_TRUE_LABELS = 3000, MOST_VOTING_NODES = 2000 };

/* Confidence runs from 0 to 1, and novelty, as a logarithm to base 2, from -4 to 4. */
enum { CONFIDENCE_BINS = 20, NOVELTY_BINS = 32, NOVELTY_RANGE = 4 };

/* Probabilities are summed in whole units, so that the order of the ranks does not show. */
enum { VOTE_UNIT = 4096 };

struct ca_label_report {
    ca_run *run;
    const ca_dataset *dataset;
    const ca_taxonomy *taxonomy;
    ca_groups samples, truth;
    ca_model model; /* all zeros, like the query and the groups, for folds */
    ca_query query;
    ca_new_types groups;

    /* For every cell: its label, or -1 if it is not counted, and its best label. Both are nodes. */
    int32_t *node, *best;
    float *confidence, *novelty;
    int64_t *votes, voting; /* that many nodes by as many: labels by their cells' probabilities */
};

ca_status ca_label_report_new(ca_run *run, const ca_dataset *dataset, ca_groups samples,
                              const ca_taxonomy *taxonomy, ca_label_report **report) {
    ca_report_settings settings;
    truth_settings truth;
    ca_options_fill(&ca_report_options, run->values, &settings);
    ca_options_fill(&ca_truth_options, run->values, &truth);
    *report = NULL;
    if (settings.no_report)
        return CA_OK;
    const int64_t cells = dataset->cells.total, nodes = taxonomy->ids.count;
    ca_label_report *self;
    CA_NEW(run->arena, self, 1);
    *self = (ca_label_report){run, dataset, taxonomy, samples,
                              .voting = nodes > MOST_VOTING_NODES ? 0 : nodes};
    CA_NEW_UNSET(run->arena, self->node, cells);
    CA_NEW(run->arena, self->best, cells);
    CA_NEW(run->arena, self->confidence, cells);
    CA_NEW(run->arena, self->novelty, cells);
    CA_NEW(run->arena, self->votes, self->voting * self->voting);
    memset(self->node, -1, (size_t)cells * sizeof *self->node);
    if (truth.truth_key)
        CA_TRY(ca_groups_read(run->context, run->arena, dataset, truth.truth_key, CA_ACROSS_FILES,
                              &self->truth));
    if (self->truth.names.count > MOST_TRUE_LABELS)
        return ca_fail(run->context->error,
                       "'%s' has more than %d values; does --truth-key name the right column?",
                       truth.truth_key, MOST_TRUE_LABELS);
    *report = self;
    return CA_OK;
}

/* The last bits may depend on the threads. */
static float rounded(float value) {
    return roundf(value * 1e4F) / 1e4F;
}

ca_status ca_label_report_add(ca_label_report *report, const ca_model *model, const ca_query *query,
                              const ca_labelling *labelling) {
    if (!report)
        return CA_OK;
    CA_ARENA(scratch, report->run->context->error);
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
        for (int64_t type = 0;
             voting && report->node[cell] >= 0 && ca_share_holds(cells, cell) && type < types;
             type++)
            sums[report->node[cell] * types + type] +=
                lrintf(labelling->probabilities[(cell - cells.first) * types + type] * VOTE_UNIT);
    }
    CA_TRY(ca_comm_all(report->run->context->comm, CA_SUM, sums, voting * types));
    for (int64_t at = 0; at < voting * types; at++)
        report->votes[at / types * voting + model->label_nodes[at % types]] += sums[at];
    if (!query->left_out) {
        report->model = *model;
        report->query = *query;
        report->groups = labelling->groups;
    }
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
                               entries->len, self->run->context->error);
}

static ca_status set_counts(const ca_label_report *self, json_t *object, const char *name,
                            ca_page_axis rows, ca_page_axis columns) {
    return ca_json_set_counts(object, name, rows, columns, self->dataset->cells.total,
                              self->run->context->error);
}

static ca_page_axis nodes_of(const ca_label_report *self) {
    return (ca_page_axis){self->node, self->taxonomy->ids.count};
}

static ca_status set_nodes(const ca_label_report *self, json_t *document) {
    CA_ARENA(scratch, self->run->context->error);
    const ca_taxonomy *taxonomy = self->taxonomy;
    const char *unknown = json_string_value(json_object_get(self->run->record, "unknown_label"));
    json_t *nodes = json_array();
    int64_t *cells;
    double *confidence;
    CA_TRY(ca_json_set(document, "nodes", nodes, scratch.error));
    CA_NEW(&scratch, cells, taxonomy->ids.count);
    CA_NEW(&scratch, confidence, taxonomy->ids.count);
    for (int64_t cell = 0; cell < self->dataset->cells.total; cell++)
        if (self->node[cell] >= 0) {
            cells[self->node[cell]]++;
            confidence[self->node[cell]] += self->confidence[cell];
        }
    for (int32_t node = 0; node < taxonomy->ids.count; node++) {
        const char *name = node != CA_ROOT ? taxonomy->names.items[node] : unknown;
        CA_TRY(ca_json_append(
            nodes,
            json_pack("{so si sI so so*}", "name", ca_json_text(name ? name : "unknown"), "parent",
                      taxonomy->parent[node], "own", (json_int_t)cells[node], "confidence",
                      ca_json_number(confidence[node] / (double)ca_max(cells[node], 1)), "term",
                      taxonomy->terms.count ? ca_json_term(taxonomy->terms.items[node],
                                                           taxonomy->term_names.items[node])
                                            : NULL),
            scratch.error));
    }
    return CA_OK;
}

static ca_status set_composition(const ca_label_report *self, const ca_map *map, json_t *document) {
    CA_ARENA(scratch, self->run->context->error);
    const ca_groups samples = self->samples;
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

static ca_status set_histograms(const ca_label_report *self, const ca_tested *tested,
                                json_t *document) {
    CA_ARENA(scratch, self->run->context->error);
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

static ca_status set_truth(const ca_label_report *self, const ca_tested *tested, const ca_map *map,
                           json_t *document) {
    ca_error *error = self->run->context->error;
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
    CA_TRY(ca_json_set(truth, "scores", json_copy(tested->scores), error));
    json_object_del(json_object_get(truth, "scores"), "confusion");
    return ca_report_set_map_column(document, map, "predicted", tested->predicted, error);
}

static ca_status set_verdicts(const ca_label_report *self, json_t *document) {
    json_t *record = self->run->record;
    json_t *labelled = json_object_get(record, "query") ? json_object_get(record, "query") : record;
    json_object_set(document, "shifts", json_object_get(labelled, "shifts"));
    return ca_json_set(document, "verdicts",
                       json_pack("{sO sO*}", "batches", json_object_get(record, "verdicts"),
                                 "samples", json_object_get(record, "sample_verdicts")),
                       self->run->context->error);
}

static ca_status describe(const ca_label_report *self, const ca_tested *tested, const ca_map *map,
                          json_t *document) {
    ca_error *error = self->run->context->error;
    CA_TRY(set_nodes(self, document));
    CA_TRY(set_verdicts(self, document));
    CA_TRY(set_composition(self, map, document));
    CA_TRY(set_histograms(self, tested, document));
    CA_TRY(set_votes(self, document));
    CA_TRY(ca_report_set_map_column(document, map, "node", self->node, error));
    CA_TRY(ca_report_set_map_column(document, map, "best", self->best, error));
    CA_TRY(ca_report_set_map_column(document, map, "confidence", self->confidence, error));
    CA_TRY(ca_report_set_map_column(document, map, "novelty", self->novelty, error));
    if (self->query.dataset)
        CA_TRY(ca_report_set_model(document, &self->model, &self->query, error));
    return tested || self->truth.group_of ? set_truth(self, tested, map, document) : CA_OK;
}

/* The folds have said and recorded all that this would. */
static ca_status read_again(const ca_label_report *self, ca_expression *expression) {
    ca_progress *progress = self->run->context->progress;
    FILE *stream = g_steal_pointer(&progress->stream);
    ca_run run = *self->run;
    json_auto_t *record = run.record = json_object();
    ca_expression_settings settings;
    ca_options_fill(&ca_expression_options, run.values, &settings);
    settings.only_to_fit = true;
    const ca_status status =
        ca_expression_join(run.context, run.arena, self->dataset, &settings, expression);
    progress->stream = stream;
    return status;
}

ca_status ca_output_label_report(ca_output *output, ca_label_report *report,
                                 const ca_tested *tested) {
    if (!report)
        return CA_OK;
    ca_run *run = report->run;
    CA_ARENA(scratch, run->context->error);
    ca_progress_stage(run->context->progress, "Writing the report");
    if (!report->query.dataset)
        CA_TRY(read_again(report, &report->query.expression));
    CA_TRY(ca_slabs_narrow(report->query.expression.values, report->query.expression.sample));
    if (report->query.dataset)
        CA_TRY(ca_query_screen(run, &report->model, &report->query));
    const ca_mapped_cells mapped = {.dataset = report->dataset,
                                    .expression = &report->query.expression,
                                    .node_of = report->node,
                                    .best_of = report->best,
                                    .nodes = report->taxonomy->ids.count,
                                    .groups = &report->groups,
                                    .model = &report->model};
    json_auto_t *document = json_object();
    ca_map map;
    CA_TRY(ca_report_map_labels(run, &scratch, &mapped, document, &map));
    if (report->model.swarm.members)
        CA_TRY(ca_report_set_members(run->context, &report->model, &report->query, &mapped, &map,
                                     document));
    if (run->context->comm->rank != 0)
        return CA_OK;
    CA_TRY(describe(report, tested, &map, document));
    return ca_output_report(run->context, output, report->dataset, document);
}
