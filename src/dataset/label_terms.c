#include "dataset/placement.h"

#include "base/order.h"
#include "io/tree_file.h"
#include "tree/terms.h"

/* More than this share of a label's cells with terms lie at or below the label's term. */
static const double COVERED = 0.9;

/* A label that is no term is nothing unusual, but such an id is. */
static int32_t look_up(ca_label_terms *terms, const char *text, bool is_id) {
    const int32_t term = ca_ontology_find(&terms->ontology, text);
    if (term < CA_NO_TERM || (term == CA_NO_TERM && is_id))
        ca_dictionary_add(terms->unusable, text);
    return term;
}

/* Numbers each cell's text in the column, with -1 where its file has no such column. */
static ca_status read_column(ca_arena *arena, const ca_dataset *dataset, const char *key,
                             ca_dictionary *values, int32_t **value_of) {
    bool is_anywhere = false;
    CA_NEW_NONE(arena, *value_of, dataset->cells.total);
    const ca_source *source = NULL;
    for (int64_t at = 0; at < dataset->file_count; at++) {
        CA_ARENA(scratch, arena->error);
        ca_names text;
        source = dataset->files[at].source;
        if (ca_names_find(source->cells.columns, key ? key : CA_TERM_KEY) < 0)
            continue;
        is_anywhere = true;
        CA_TRY(ca_frame_text(&source->cells, &scratch, key ? key : CA_TERM_KEY, &text));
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
    CA_NEW_NONE(arena, *all, dataset->cells.total * levels);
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

static ca_status ask_cells(ca_error *error, ca_label_terms *terms, const ca_dataset *dataset,
                           const char *key, const int32_t *finest, const ca_tree *tree) {
    CA_ARENA(scratch, error);
    const int32_t annotations = tree->annotation_count;
    const int64_t entries = dataset->cells.total * dataset->levels;
    ca_dictionary *dictionary;
    int32_t *value_of, *annotation_of;
    int64_t *starts, *order, *cells_with;
    ca_term_vote *votes;
    CA_TRY(ca_dictionary_new(&scratch, &dictionary));
    CA_TRY(read_column(&scratch, dataset, key, dictionary, &value_of));
    const ca_names values = ca_dictionary_names(dictionary);
    CA_NEW(&scratch, cells_with, values.count);
    CA_NEW(&scratch, votes, values.count);
    CA_TRY(annotations_by_level(&scratch, dataset, tree, finest, &annotation_of));
    CA_TRY(ca_list_by_group(&scratch, annotation_of, entries, annotations, &starts, &order));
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
                    (ca_term_vote){look_up(terms, values.items[value], true), cells_with[value]};
            cells_with[value] = 0;
        }
        terms->term_of[annotation] = ca_ontology_agree(&terms->ontology, votes, count, COVERED);
    }
    return CA_OK;
}

static void report(ca_progress *progress, ca_label_terms *terms, int32_t annotations) {
    for (int32_t at = 0; at < annotations; at++)
        terms->found += terms->term_of[at] >= 0;
    ca_progress_note(progress, "%d of %d labels have a term of the ontology", terms->found,
                     annotations);
    const ca_names unusable = ca_dictionary_names(terms->unusable);
    if (unusable.count)
        ca_progress_note(progress, "%s: absent, ambiguous, or obsolete without a replacement: %s",
                         terms->path, CA_PREVIEW(unusable, 5, 512));
}

ca_status ca_label_terms_find(const ca_context *context, ca_arena *arena,
                              const ca_ontology_settings *settings, const ca_dataset *dataset,
                              const int32_t *annotation_of, const ca_tree *tree,
                              ca_label_terms *terms) {
    *terms = (ca_label_terms){0};
    if (settings->key && !settings->path)
        return ca_fail_usage(context->error, "--term-key needs --ontology");
    if (!settings->path || context->comm->rank != 0)
        return CA_OK;
    terms->path = settings->path;
    CA_TRY(ca_dictionary_new(arena, &terms->unusable));
    CA_TRY(ca_obo_read(arena, settings->path, &terms->ontology));
    CA_NEW(arena, terms->term_of, tree->annotation_count);
    if (dataset)
        CA_TRY(ask_cells(context->error, terms, dataset, settings->key, annotation_of, tree));
    ca_names by_text = {.count = tree->annotation_count};
    CA_NEW(arena, by_text.items, by_text.count);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const char *given = tree->terms ? tree->terms[at].own : NULL;
        by_text.items[at] = "";
        if (given && *given)
            terms->term_of[at] = look_up(terms, given, true);
        else if (!dataset || terms->term_of[at] < 0)
            terms->term_of[at] =
                look_up(terms, by_text.items[at] = tree->annotations[at].label, false);
    }
    CA_TRY(ca_match_terms(&terms->ontology, by_text, terms->term_of, context->error));
    report(context->progress, terms, tree->annotation_count);
    return CA_OK;
}

ca_status ca_placement_add_terms(const ca_context *context, ca_arena *arena,
                                 const ca_ontology_settings *settings, const ca_dataset *dataset,
                                 ca_placement *placement) {
    ca_tree *tree = &placement->tree;
    ca_label_terms *terms;
    ca_termed_tree termed;
    CA_NEW(arena, terms, 1);
    CA_TRY(ca_label_terms_find(context, arena, settings, dataset, placement->annotation_of, tree,
                               terms));
    if (!terms->path)
        return CA_OK;
    placement->terms = terms;
    CA_TRY(ca_tree_add_terms(arena, &terms->ontology, terms->term_of, tree, &termed));
    return ca_taxonomy_take_terms(arena, tree, &placement->taxonomy);
}
