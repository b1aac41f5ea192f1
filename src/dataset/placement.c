#include "dataset/placement.h"

#include "base/files.h"

static ca_status nest_levels(const ca_dataset *dataset, ca_placement *placement, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_nesting nesting;
    int64_t *cells;
    CA_NEW(&scratch, cells, dataset->paths.count);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (dataset->paths.path_of[cell] >= 0)
            cells[dataset->paths.path_of[cell]]++;
    CA_TRY(ca_nesting_find(&scratch, &dataset->paths, cells, dataset->labels.count, &nesting));
    for (int64_t label = 0; label < dataset->labels.count; label++)
        placement->tree.parent[label + 1] = placement->taxonomy.parent[label + 1] =
            nesting.parent[label] + 1;
    return CA_OK;
}

ca_status ca_place_flat(ca_arena *arena, const ca_dataset *dataset, ca_placement *placement) {
    *placement = (ca_placement){.is_flat = dataset->levels == 1};
    CA_NEW_UNSET(arena, placement->node_of, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        placement->node_of[cell] = dataset->label_of[cell] < 0 ? -1 : dataset->label_of[cell] + 1;
    ca_annotation *annotations;
    CA_NEW(arena, annotations, dataset->labels.count);
    CA_TRY(ca_tree_new(arena, annotations, (int32_t)dataset->labels.count, &placement->tree));
    for (int32_t label = 0; label < dataset->labels.count; label++) {
        annotations[label] = (ca_annotation){.batch = "", .label = dataset->labels.items[label]};
        ca_tree_add(&placement->tree, label, CA_ROOT);
    }
    placement->annotation_of = dataset->label_of;
    CA_TRY(ca_taxonomy_flat(arena, dataset->labels, &placement->taxonomy));
    return dataset->levels > 1 ? nest_levels(dataset, placement, arena->error) : CA_OK;
}

/* Each annotation's key, and then those that differ once their text is plain. */
typedef struct {
    ca_dictionary *keys;
    int32_t *annotation_of;
} row_index;

static char *key_of(const char *batch, const char *label) {
    return g_strconcat(batch, CA_LEVEL_MARK, label, NULL);
}

/*
 * A row without a batch stands for every batch. Indented text joins batch and label by a dash,
 * which either may hold too, so only here does it show where they part. A table that the report
 * saved has its names for batches that are named by a path.
 */
static int32_t find_annotation(const ca_dataset *dataset, row_index index, const char *batch,
                               const char *label, ca_annotation *annotations) {
    g_autofree char *joined = g_strconcat(batch, "-", label, NULL);
    const char *const forms[][2] = {{batch, label},
                                    {ca_file_name_of(&dataset->file_names, batch), label},
                                    {"", joined},
                                    {"", label}};
    int32_t found = -1;
    for (int form = 0; form < CA_COUNT(forms) && found < 0; form++) {
        g_autofree char *key = key_of(forms[form][0], forms[form][1]);
        const int32_t number = ca_dictionary_find(index.keys, key);
        found = number < 0 ? -1 : index.annotation_of[number];
        if (annotations && found >= 0 && forms[form][1] == joined) {
            annotations[found].batch = batch;
            annotations[found].label = label;
        }
    }
    return found;
}

static ca_status list_keys(ca_arena *arena, const ca_tree *tree, ca_tree_form form,
                           row_index *index) {
    CA_TRY(ca_dictionary_new(arena, &index->keys));
    CA_NEW(arena, index->annotation_of, 2 * (int64_t)tree->annotation_count);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const ca_annotation annotation = tree->annotations[at];
        const char *text;
        CA_TRY(ca_annotation_text(arena, annotation, &text));
        g_autofree char *key =
            form == CA_TREE_TEXT ? key_of("", text) : key_of(annotation.batch, annotation.label);
        if (ca_dictionary_add(index->keys, key) != at)
            return ca_fail(arena->error, "'%s' is in the tree twice; keep one", text);
        index->annotation_of[at] = at;
    }
    for (int32_t at = 0; form == CA_TREE_TABLE && at < tree->annotation_count; at++) {
        g_autofree char *batch = ca_name_plain(tree->annotations[at].batch);
        g_autofree char *label = ca_name_plain(tree->annotations[at].label);
        g_autofree char *key = key_of(batch, label);
        if (ca_dictionary_find(index->keys, key) < 0)
            index->annotation_of[ca_dictionary_add(index->keys, key)] = at;
    }
    return CA_OK;
}

ca_status ca_find_tree_rows(const ca_dataset *dataset, const ca_tree *tree, ca_tree_form form,
                            const ca_annotation *wanted, int32_t count, int32_t *row_of,
                            ca_error *error) {
    CA_ARENA(scratch, error);
    row_index keys;
    CA_TRY(list_keys(&scratch, tree, form, &keys));
    for (int32_t at = 0; at < count; at++)
        row_of[at] = find_annotation(dataset, keys, wanted[at].batch, wanted[at].label, NULL);
    return CA_OK;
}

/* Also counts each annotation's cells, which the nodes' names depend on. */
static ca_status place_cells(const ca_dataset *dataset, const ca_tree *tree, ca_tree_form form,
                             ca_annotation *annotations, const ca_placement *placement,
                             ca_error *error) {
    CA_ARENA(scratch, error);
    row_index keys;
    CA_TRY(list_keys(&scratch, tree, form, &keys));
    int32_t *found, *found_in; /* by label: its annotation, in the batch where it was last seen */
    CA_NEW(&scratch, found, dataset->labels.count);
    CA_NEW(&scratch, found_in, dataset->labels.count);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int32_t label = dataset->label_of[cell], batch = dataset->batch_of[cell];
        placement->node_of[cell] = placement->annotation_of[cell] = -1;
        if (label < 0 || batch < 0)
            continue;
        const char *batch_name = dataset->batches.items[batch];
        if (found_in[label] != batch + 1)
            found[label] = find_annotation(dataset, keys, batch_name, dataset->labels.items[label],
                                           annotations);
        found_in[label] = batch + 1;
        if (found[label] < 0)
            return ca_fail(error,
                           "label '%s' of batch '%s' is not in the tree; add a row for it, or give "
                           "the keys, --where and --ignore-label that the tree was made with",
                           dataset->labels.items[label], batch_name);
        annotations[found[label]].cells++;
        placement->annotation_of[cell] = found[label];
        placement->node_of[cell] = tree->node_of[found[label]];
    }
    return CA_OK;
}

ca_status ca_place_by_tree(ca_arena *arena, const ca_dataset *dataset, ca_tree tree,
                           ca_tree_form form, ca_placement *placement) {
    ca_annotation *annotations;
    CA_NEW_COPY(arena, annotations, tree.annotations, tree.annotation_count);
    tree.annotations = annotations;
    *placement = (ca_placement){.tree = tree};
    CA_NEW_UNSET(arena, placement->node_of, dataset->cells.total);
    CA_NEW_UNSET(arena, placement->annotation_of, dataset->cells.total);
    CA_TRY(place_cells(dataset, &tree, form, annotations, placement, arena->error));
    return ca_taxonomy_of_tree(arena, &tree, &placement->taxonomy);
}

ca_status ca_place_by_file(ca_arena *arena, const ca_dataset *dataset, const char *path,
                           ca_placement *placement) {
    ca_tree tree;
    ca_tree_form form;
    CA_TRY(ca_path_enter_folder(arena, "tree.tsv", &path));
    CA_TRY(ca_tree_read(arena, path, &tree, &form));
    CA_TRY_IN(ca_place_by_tree(arena, dataset, tree, form, placement), arena->error, "%s", path);
    return CA_OK;
}
