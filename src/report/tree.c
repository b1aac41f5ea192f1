/* The report.html of a tree. */
#include "comm/sample.h"
#include "report/report.h"
#include "tree/misnamed.h"
#include "tree/taxonomy.h"

/* About 4 MB of the page, and 0.3 MB. */
enum { MOST_PAIRS = 400000, MOST_DISAGREEMENTS = 5000 };

/* Shares count in 250ths. */
typedef struct {
    uint16_t annotations[2];
    uint8_t shares[2], by_cells, conflict;
} packed_pair;

static json_t *list_markers(const ca_node_markers *found, ca_names genes) {
    json_t *list = json_array();
    for (const ca_marker *marker = found->markers; marker < found->markers + found->count; marker++)
        json_array_append_new(list, json_pack("[o o]", ca_json_text(genes.items[marker->gene]),
                                              ca_json_number(marker->effect)));
    return list;
}

static ca_status set_nodes(json_t *document, const ca_harmonized *result,
                           const ca_node_markers *markers, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_tree *tree = &result->built.tree;
    ca_taxonomy all;
    json_t *nodes = json_array();
    CA_TRY(ca_json_set(document, "nodes", nodes, error));
    CA_TRY(ca_taxonomy_of_tree(&scratch, tree, &all));
    for (int32_t node = 0; node < tree->nodes; node++)
        CA_TRY(ca_json_append(
            nodes,
            json_pack(
                "{so so si so* so*}", "id", ca_json_text(all.ids.items[node]), "name",
                ca_json_text(all.names.items[node]), "parent", tree->parent[node], "term",
                all.terms.count ? ca_json_term(all.terms.items[node], all.term_names.items[node])
                                : NULL,
                "markers", markers ? list_markers(&markers[node], result->means.symbols) : NULL),
            error));
    return CA_OK;
}

static json_t *describe_standing(const ca_standing *standing) {
    return json_pack("{so si si so si}", "support", ca_json_number(standing->support), "runner_up",
                     (int)standing->runner_up, "rival", standing->rival, "margin",
                     ca_json_number(standing->margin), "conflict", (int)standing->conflict);
}

/* A coarse label of a study with levels counts the cells of finer ones, but has few of its own. */
static ca_status set_labels(json_t *document, const ca_harmonized *result, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_labelled *labelled = &result->annotations.labelled;
    const ca_tree *tree = &result->built.tree;
    const ca_rules rules = result->built.rules;
    json_t *labels = json_array();
    json_int_t *own;
    bool *is_frozen, *has_levels;
    CA_TRY(ca_json_set(document, "labels", labels, error));
    CA_NEW(&scratch, own, labelled->count);
    CA_NEW(&scratch, is_frozen, labelled->count);
    CA_NEW(&scratch, has_levels, labelled->count);
    for (int64_t cell = 0; cell < result->dataset.cells.total; cell++)
        if (result->annotations.annotation_of[cell] >= 0)
            own[result->annotations.annotation_of[cell]]++;
    for (const ca_rule *rule = rules.items; rule < rules.items + rules.count; rule++) {
        bool *flags = rule->line == CA_BY_LEVELS ? has_levels : is_frozen;
        if (rule->line <= 0)
            flags[rule->a] = flags[rule->b] = true;
    }
    for (int32_t at = 0; at < labelled->count; at++) {
        const json_int_t cells = labelled->annotations[at].cells;
        const int64_t sampled = ca_sampled_cells(labelled, at);
        const bool is_whole = result->dataset.levels == 1 && sampled < labelled->most_cells;
        json_t *label = json_pack(
            "{si so si sI sI sI so* so* so*}", "batch", labelled->batch_of[at], "name",
            ca_json_text(labelled->annotations[at].label), "node", tree->node_of[at], "cells",
            cells, "own", own[at], "usable", is_whole ? sampled : cells, "frozen",
            is_frozen[at] ? json_true() : NULL, "has_levels", has_levels[at] ? json_true() : NULL,
            "term", tree->terms ? ca_json_text(tree->terms[at].own) : NULL);
        CA_TRY(ca_json_append(labels, label, error));
        if (tree->standings &&
            json_object_update_new(label, describe_standing(tree->standings + at)))
            return ca_out_of_memory(error);
    }
    return CA_OK;
}

/* Each is a label, another, how their names stand, and how many such others there are. */
static ca_status set_misnamed(json_t *document, const ca_harmonized *result, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_tree *tree = &result->built.tree;
    const ca_label_terms *terms = &result->terms;
    ca_words *words;
    ca_misnamed *found;
    int32_t count;
    json_t *list = json_array();
    CA_TRY(ca_json_set(document, "misnamed", list, error));
    CA_TRY(ca_words_of_tree(&scratch, tree, terms->path ? &terms->ontology : NULL, terms->term_of,
                            &words));
    CA_TRY(ca_find_misnamed(&scratch, tree, words, result->annotations.labelled.batch_of, &found,
                            &count));
    for (const ca_misnamed *row = found; row < found + count; row++)
        CA_TRY(ca_json_append(
            list,
            json_pack("[i i i i]", row->annotation, (int)row->by_names, row->other, row->count),
            error));
    return CA_OK;
}

static ca_status set_disagreements(json_t *document, const ca_harmonized *result, ca_error *error) {
    const ca_disagreement *found = result->disagreements;
    const int64_t count = result->disagreement_count;
    json_t *list = json_array();
    CA_TRY(ca_json_set(document, "disagreements", list, error));

    for (const ca_disagreement *row = found; row < found + ca_min(count, MOST_DISAGREEMENTS); row++)
        CA_TRY(ca_json_append(list,
                              json_pack("{si si si si si}", "node", row->node, "label",
                                        row->annotation, "other", row->other, "in_tree",
                                        (int)row->in_tree, "in_ontology", (int)row->in_ontology),
                              error));
    return CA_OK;
}

static void pack_pair(void *state, const ca_related_pair *pair) {
    packed_pair packed = {.by_cells = (uint8_t)pair->by_cells, .conflict = (uint8_t)pair->conflict};
    for (int side = 0; side < 2; side++) {
        packed.annotations[side] = (uint16_t)pair->annotations[side];
        packed.shares[side] = (uint8_t)(250 * CLAMP(pair->shares[side], 0, 1) + 0.5);
    }
    g_array_append_val((GArray *)state, packed);
}

static ca_status set_pairs(json_t *document, const ca_harmonized *result, ca_error *error) {
    CA_ARENA(scratch, error);
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(packed_pair));
    double *strengths;
    CA_TRY(ca_visit_relations(&result->settings.tree, &result->annotations.labelled, &result->built,
                              pack_pair, found, error));
    CA_NEW_UNSET(&scratch, strengths, found->len);
    for (guint at = 0; at < found->len; at++) {
        const packed_pair *pair = &g_array_index(found, packed_pair, at);
        strengths[at] = MAX(pair->shares[0], pair->shares[1]) + 250 * pair->conflict;
    }
    return ca_json_set_strongest(document, "pairs", found->data, sizeof(packed_pair), strengths,
                                 found->len, MOST_PAIRS, error);
}

/* The curator's, which the page's corrections add to. */
static ca_status set_constraints(json_t *document, ca_rules rules, ca_error *error) {
    json_t *list = json_array();
    CA_TRY(ca_json_set(document, "constraints", list, error));
    for (const ca_rule *rule = rules.items; rule < rules.items + rules.count; rule++)
        if (rule->line > 0)
            CA_TRY(ca_json_append(list, json_pack("[i i i]", rule->a, (int)rule->relation, rule->b),
                                  error));
    return CA_OK;
}

/* Of an atlas: each label's cells by their leaves, and its doubted ones by their best labels. */
static ca_status set_leaves(json_t *document, const ca_harmonized *result, const ca_leaves *leaves,
                            const ca_map *map, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t cells = result->dataset.cells.total, nodes = result->built.tree.nodes;
    const ca_page_axis labels = {result->annotations.fitted, result->annotations.labelled.count};
    int32_t *instead;
    CA_NEW_UNSET(&scratch, instead, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        instead[cell] = leaves->is_doubted[cell] > 0 ? leaves->best[cell] : -1;
    CA_TRY(ca_report_set_map_column(document, map, "leaf", leaves->leaf, error));
    CA_TRY(ca_report_set_map_column(document, map, "doubt", leaves->doubt, error));
    CA_TRY(ca_json_set_counts(document, "leaves", labels, (ca_page_axis){leaves->leaf, nodes},
                              cells, error));
    return ca_json_set_counts(document, "doubted", labels, (ca_page_axis){instead, nodes}, cells,
                              error);
}

ca_status ca_output_tree_report(const ca_context *context, ca_output *output,
                                const ca_report_settings *settings, const ca_harmonized *result,
                                const ca_leaves *leaves, const ca_node_markers *markers) {
    ca_error *error = context->error;
    CA_ARENA(scratch, error);

    ca_progress_stage(context->progress, "Writing the report");
    ca_map map;
    float *points;
    CA_TRY(ca_map_draw(&scratch, context->seed, result->annotations.fitted,
                       result->dataset.cells.total, result->annotations.labelled.count,
                       settings->map_cells, &map));
    CA_TRY(ca_sample_rows(context, &scratch, result->embedding.rows, result->dataset.cells,
                          &(ca_sample){.cells = map.cells, .count = map.count}, &points));
    ca_names names;
    CA_TRY(ca_dataset_gather_names(context->comm, &scratch, &result->dataset, map.cells, map.count,
                                   &names));
    CA_TRY(ca_map_connect(context->comm, context->device, &scratch, points,
                          result->embedding.rows.cols, &map));
    if (context->comm->rank != 0)
        return CA_OK;
    json_auto_t *document = json_object();
    CA_TRY(ca_json_set(document, "batches", ca_json_names(result->dataset.batches), error));
    CA_TRY(ca_json_set(document, "is_curated", json_boolean(result->curated), error));
    CA_TRY(set_nodes(document, result, markers, error));
    CA_TRY(set_labels(document, result, error));
    CA_TRY(set_misnamed(document, result, error));
    CA_TRY(set_pairs(document, result, error));
    CA_TRY(set_constraints(document, result->built.rules, error));
    if (result->terms.path)
        CA_TRY(set_disagreements(document, result, error));
    CA_TRY(ca_report_set_map(document, &map, names, error));
    CA_TRY(ca_report_set_map_column(document, &map, "label", result->annotations.fitted, error));
    if (leaves->leaf)
        CA_TRY(set_leaves(document, result, leaves, &map, error));
    return ca_output_report(context, output, &result->dataset, document);
}
