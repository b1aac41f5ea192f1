#include "dataset/label_terms.h"

#include "base/order.h"
#include "io/obo.h"
#include "tree/terms.h"

#include <string.h>

#define CELLXGENE_KEY "cell_type_ontology_term_id"

/* More than this share of a label's cells with terms lie at or below the label's term. */
static const double COVERED = 0.9;

typedef struct {
    const char *path, *key;
} ontology_settings;

static const ca_option options[] = {
    {"ontology", CA_TEXT, offsetof(ontology_settings, path), "FILE",
     .help = "An ontology in OBO, such as cl.obo, whose terms the cell types get"},
    {"term-key", CA_TEXT, offsetof(ontology_settings, key), "COLUMN",
     .help = "The column of obs with each cell's term, if it is not " CELLXGENE_KEY},
};

const ca_option_group ca_ontology_options = CA_OPTION_GROUP("Input", options, ontology_settings);

typedef struct {
    ca_run *run;
    ca_label_terms *terms;
    json_t *unusable; /* why, by text */
} finder;

/* A label that is no term is nothing unusual, but such an id is. */
static int32_t look_up(const finder *self, const char *text, bool is_id) {
    const int32_t term = ca_ontology_find(&self->terms->ontology, text);
    if (term < CA_NO_TERM || (term == CA_NO_TERM && is_id))
        json_object_set_new(self->unusable, text,
                            json_string(term == CA_NO_TERM          ? "not in the ontology"
                                        : term == CA_AMBIGUOUS_TERM ? "ambiguous"
                                                                    : "obsolete"));
    return term;
}

/* Numbers each cell's text in the column, with -1 where its file has no such column. */
static ca_status read_column(ca_arena *arena, const ca_dataset *dataset, const char *key,
                             ca_dictionary *values, int32_t **value_of) {
    bool is_anywhere = false;
    CA_NEW_UNSET(arena, *value_of, dataset->cells.total);
    memset(*value_of, -1, (size_t)dataset->cells.total * sizeof **value_of);
    const ca_source *source = NULL;
    for (int64_t at = 0; at < dataset->file_count; at++) {
        CA_ARENA(scratch, arena->error);
        ca_names text;
        source = dataset->files[at].source;
        if (ca_names_find(source->cells.columns, key ? key : CELLXGENE_KEY) < 0)
            continue;
        is_anywhere = true;
        CA_TRY(ca_frame_text(&source->cells, &scratch, key ? key : CELLXGENE_KEY, &text));
        ca_number_text(values, text, *value_of + dataset->files[at].first);
    }
    return key && source && !is_anywhere
               ? ca_source_require(source, "column", source->cells.columns, key)
               : CA_OK;
}

static guint hash_annotation(const void *key) {
    const ca_annotation *annotation = key;
    return 31 * g_str_hash(annotation->batch) + g_str_hash(annotation->label);
}

static gboolean is_same_annotation(const void *one, const void *other) {
    const ca_annotation *a = one, *b = other;
    return ca_same_text(a->batch, b->batch) && ca_same_text(a->label, b->label);
}

/* Cells by levels: a cell's finest annotation, then each coarser one once, or else -1. */
static ca_status annotations_by_level(ca_arena *arena, const ca_dataset *dataset,
                                      const ca_tree *tree, const int32_t *finest, int32_t **all) {
    g_autoptr(GHashTable) known = g_hash_table_new(hash_annotation, is_same_annotation);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        g_hash_table_add(known, (void *)&tree->annotations[at]);
    const int64_t levels = dataset->levels;
    CA_NEW_UNSET(arena, *all, dataset->cells.total * levels);
    memset(*all, -1, (size_t)(dataset->cells.total * levels) * sizeof **all);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        (*all)[cell * levels] = finest[cell];
        for (int64_t depth = 0; finest[cell] >= 0 && depth + 1 < levels; depth++) {
            const int32_t label = ca_path_label(&dataset->paths, cell, depth);
            if (label == ca_path_label(&dataset->paths, cell, depth + 1))
                continue;
            const ca_annotation wanted = {.batch = tree->annotations[finest[cell]].batch,
                                          .label = dataset->labels.items[label]};
            const ca_annotation *found = g_hash_table_lookup(known, &wanted);
            (*all)[cell * levels + depth + 1] = found ? (int32_t)(found - tree->annotations) : -1;
        }
    }
    return CA_OK;
}

static ca_status ask_cells(const finder *self, const ca_dataset *dataset, const char *key,
                           const int32_t *finest, const ca_tree *tree) {
    CA_ARENA(scratch, self->run->context->error);
    const int32_t annotations = tree->annotation_count;
    const int64_t entries = dataset->cells.total * dataset->levels;
    ca_dictionary *dictionary;
    int32_t *value_of, *annotation_of;
    int64_t *starts, *order, *cells_with;
    ca_term_vote *votes;
    CA_TRY(ca_dictionary_new(&scratch, &dictionary));
    CA_TRY(read_column(&scratch, dataset, key, dictionary, &value_of));
    const ca_names values = ca_dictionary_names(dictionary);
    CA_NEW(&scratch, starts, annotations + 1);
    CA_NEW_UNSET(&scratch, order, entries);
    CA_NEW(&scratch, cells_with, values.count);
    CA_NEW(&scratch, votes, values.count);
    CA_TRY(annotations_by_level(&scratch, dataset, tree, finest, &annotation_of));
    ca_order_by_group(annotation_of, entries, annotations, starts, order);
    for (int64_t at = 0; at < starts[annotations]; at++)
        order[at] /= dataset->levels;
    for (int32_t annotation = 0; annotation < annotations; annotation++) {
        int64_t count = 0;
        for (int64_t at = starts[annotation]; at < starts[annotation + 1]; at++)
            if (value_of[order[at]] >= 0)
                cells_with[value_of[order[at]]]++;
        for (int64_t at = starts[annotation]; at < starts[annotation + 1]; at++) {
            const int32_t value = value_of[order[at]];
            if (value < 0 || !cells_with[value])
                continue;
            if (!ca_text_is_missing(values.items[value]))
                votes[count++] =
                    (ca_term_vote){look_up(self, values.items[value], true), cells_with[value]};
            cells_with[value] = 0;
        }
        self->terms->term_of[annotation] =
            ca_ontology_agree(&self->terms->ontology, votes, count, COVERED);
    }
    return CA_OK;
}

static ca_status report(const finder *self, int32_t annotations) {
    CA_ARENA(scratch, self->run->context->error);
    ca_progress *progress = self->run->context->progress;
    int32_t found = 0;
    for (int32_t at = 0; at < annotations; at++)
        found += self->terms->term_of[at] >= 0;
    ca_progress_note(progress, "%d of %d labels have a term of the ontology", found, annotations);
    ca_names unusable = {0};
    const char *text;
    json_t *reason;
    CA_NEW(&scratch, unusable.items, (int64_t)json_object_size(self->unusable));
    json_object_foreach(self->unusable, text, reason) {
        unusable.items[unusable.count++] = text;
    }
    char preview[512];
    if (unusable.count)
        ca_progress_note(progress, "%s: absent, ambiguous, or obsolete without a replacement: %s",
                         self->terms->path, ca_names_preview(unusable, 5, preview, sizeof preview));
    json_object_set_new(self->run->record, "ontology",
                        json_pack("{so si sO}", "version",
                                  ca_json_text(self->terms->ontology.version), "labels_with_terms",
                                  found, "unusable", self->unusable));
    return CA_OK;
}

static ca_status find(ca_run *run, ontology_settings settings, const ca_dataset *dataset,
                      const int32_t *annotation_of, const ca_tree *tree, ca_label_terms *terms) {
    json_auto_t *unusable = json_object();
    const finder self = {run, terms, unusable};
    terms->path = settings.path;
    CA_TRY(ca_obo_read(run->arena, settings.path, &terms->ontology));
    CA_NEW(run->arena, terms->term_of, tree->annotation_count);
    if (dataset)
        CA_TRY(ask_cells(&self, dataset, settings.key, annotation_of, tree));
    ca_names by_text = {.count = tree->annotation_count};
    CA_NEW(run->arena, by_text.items, by_text.count);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const char *given = tree->terms ? tree->terms[at].own : NULL;
        by_text.items[at] = "";
        if (given && *given)
            terms->term_of[at] = look_up(&self, given, true);
        else if (!dataset || terms->term_of[at] < 0)
            terms->term_of[at] =
                look_up(&self, by_text.items[at] = tree->annotations[at].label, false);
    }
    CA_TRY(ca_match_terms(&terms->ontology, by_text, terms->term_of, run->context->error));
    return report(&self, tree->annotation_count);
}

ca_status ca_label_terms_find(ca_run *run, const ca_dataset *dataset, const int32_t *annotation_of,
                              const ca_tree *tree, ca_label_terms *terms) {
    ontology_settings settings;
    ca_options_fill(&ca_ontology_options, run->values, &settings);
    *terms = (ca_label_terms){0};
    if (settings.key && !settings.path)
        return ca_fail_usage(run->context->error, "--term-key needs --ontology");
    if (!settings.path || run->context->comm->rank != 0)
        return CA_OK;
    return find(run, settings, dataset, annotation_of, tree, terms);
}

ca_status ca_label_terms_of_tree(ca_run *run, const char *path, const ca_tree *tree,
                                 ca_label_terms *terms) {
    return find(run, (ontology_settings){.path = path}, NULL, NULL, tree, terms);
}

ca_status ca_placement_add_terms(ca_run *run, const ca_dataset *dataset, ca_placement *placement) {
    ca_tree *tree = &placement->tree;
    ca_label_terms *terms;
    ca_termed_tree termed;
    CA_NEW(run->arena, terms, 1);
    CA_TRY(ca_label_terms_find(run, dataset, placement->annotation_of, tree, terms));
    if (!terms->path)
        return CA_OK;
    placement->ontology = &terms->ontology;
    placement->term_of = terms->term_of;
    CA_TRY(ca_tree_add_terms(run->arena, &terms->ontology, terms->term_of, tree, &termed));
    return ca_taxonomy_take_terms(run->arena, tree, &placement->taxonomy);
}
