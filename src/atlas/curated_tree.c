/* What the tree.tsv of an atlas, which users edit, means for the model beside it. */
#include "atlas/atlas.h"
#include "base/files.h"
#include "base/random.h"
#include "io/text_file.h"
#include "io/tree_file.h"
#include "model/model.h"
#include "output/run_json.h"

#include <stdlib.h>
#include <string.h>

/* Of indented text, whatever the order of siblings and of a node's labels, and lineages' names. */
static uint64_t hash_of_shape(const char *text) {
    g_autofree char *normal = g_utf8_normalize(text, -1, G_NORMALIZE_NFC);
    g_auto(GStrv) lines = g_strsplit(normal ? normal : text, "\n", -1);
    g_autoptr(GArray) above = g_array_new(false, true, sizeof(uint64_t));
    uint64_t total = 0;
    for (char **line = lines; *line && **line; line++) {
        const guint dashes = (guint)strspn(*line, "-");
        const bool is_quoted = (*line)[dashes] == '\'';
        (*line)[strlen(*line) - 1] = '\0';
        g_auto(GStrv) labels = g_strsplit(is_quoted ? *line + dashes + 1 : "", "&", -1);
        g_array_set_size(above, dashes + 1);
        uint64_t own = dashes >= 4 ? g_array_index(above, uint64_t, dashes - 4) : 0;
        for (char **label = labels; *label; label++)
            own += ca_random(dashes, g_str_hash(*label));
        total += g_array_index(above, uint64_t, dashes) = ca_random(own, 0);
    }
    return total;
}

/* tree.txt still has the tree as it was built. */
static ca_status compare_shapes(const char *folder, const json_t *record, const ca_tree *tree,
                                ca_error *error, bool *are_same) {
    CA_ARENA(scratch, error);
    CA_PATH(path, folder, "tree.txt");
    const char *built, *edited;
    *are_same = ca_run_json_matches(path, ca_run_json_entry(record, "tree.txt"));
    if (!*are_same)
        return CA_OK;
    CA_TRY(ca_text_read(&scratch, path, &built));
    CA_TRY(ca_tree_to_text(&scratch, tree, &edited));
    *are_same = hash_of_shape(built) == hash_of_shape(edited);
    return CA_OK;
}

/* A model of an earlier version has the batches in its names. */
static bool is_models_name(const ca_tree *tree, const char *name, const ca_taxonomy *model,
                           int64_t node) {
    g_autofree char *shared = ca_name_for_sharing(tree, name, model->ids.items[node]);
    return ca_same_text(name, model->names.items[node]) ||
           ca_same_text(shared, model->names.items[node]);
}

/* Finds each of the tree's nodes in the model. A name that went to another id means a new place. */
static bool match_nodes(const ca_taxonomy *curated, const ca_taxonomy *model, int32_t *node_of) {
    if (curated->ids.count != model->ids.count)
        return false;
    for (int64_t node = 0; node < curated->ids.count; node++) {
        node_of[node] = (int32_t)ca_names_find(model->ids, curated->ids.items[node]);
        const int64_t namesake = ca_names_find(model->names, curated->names.items[node]);
        if (node_of[node] < 0 || (namesake >= 0 && namesake != node_of[node]))
            return false;
    }
    for (int64_t node = 1; node < curated->ids.count; node++)
        if (model->parent[node_of[node]] != node_of[curated->parent[node]])
            return false;
    return true;
}

/* A node takes the name in its first row, and none that another node has. */
static ca_status check_names(const char *path, const ca_tree *tree, const ca_taxonomy *curated,
                             const ca_taxonomy *model, const int32_t *node_of, ca_error *error) {
    for (int32_t row = 0; tree->given_names && row < tree->annotation_count; row++) {
        const int32_t node = tree->node_of[row];
        const char *name = tree->given_names[row];
        if (name && !ca_same_text(name, curated->names.items[node]) &&
            !is_models_name(tree, name, model, node_of[node]))
            return ca_fail(error,
                           "%s: node %s cannot take the name '%s'; give it in all of that node's "
                           "rows, and to no other node",
                           path, curated->ids.items[node], name);
    }
    return CA_OK;
}

static ca_status reorder(ca_arena *arena, ca_names curated, const int32_t *node_of, ca_names *own) {
    CA_NEW(arena, own->items, own->count = curated.count);
    for (int64_t node = 0; node < curated.count; node++)
        own->items[node_of[node]] = curated.items[node];
    return CA_OK;
}

/* A batch may be named by its path, which must not reach a report. */
static ca_status take_names(ca_arena *arena, const ca_tree *tree, ca_taxonomy curated,
                            const int32_t *node_of, ca_model *model) {
    ca_taxonomy *own = &model->taxonomy;
    for (int64_t node = 0; node < curated.names.count; node++) {
        const char **name = &curated.names.items[node], *known = own->names.items[node_of[node]];
        const char *bracket = strstr(*name, " (");
        if (bracket && strchr(bracket, '/') && is_models_name(tree, *name, own, node_of[node]))
            *name = known;
    }
    CA_TRY(reorder(arena, curated.names, node_of, &own->names));
    for (int64_t type = 0; type < model->labels.count; type++)
        model->labels.items[type] = own->names.items[model->label_nodes[type]];
    if (!curated.terms.count)
        return CA_OK;
    CA_TRY(reorder(arena, curated.terms, node_of, &own->terms));
    return reorder(arena, curated.term_names, node_of, &own->term_names);
}

static ca_status follow(const ca_context *context, ca_arena *arena, const char *folder,
                        const json_t *record, bool is_edited, ca_model *model) {
    ca_error *error = context->error;
    CA_PATH(path, folder, "tree.tsv");
    ca_tree tree;
    ca_tree_form form;
    ca_taxonomy curated;
    int32_t *node_of;
    bool fits = true;
    CA_TRY(ca_tree_read(arena, path, &tree, &form));
    CA_TRY(ca_taxonomy_of_tree(arena, &tree, &curated));
    CA_NEW(arena, node_of, tree.nodes);
    if (is_edited)
        CA_TRY(compare_shapes(folder, record, &tree, error, &fits));
    if (!fits || !match_nodes(&curated, &model->taxonomy, node_of))
        return ca_fail(error,
                       "%s: more than its names was edited since the model was fitted to it; fit "
                       "one to the new tree with 'cellarbor train FILE... --tree %s', or a whole "
                       "atlas with 'atlas --tree'; or, to label "
                       "by the old tree, copy the model out of this folder",
                       path, path);
    CA_TRY(check_names(path, &tree, &curated, &model->taxonomy, node_of, error));
    if (is_edited)
        ca_progress_note(context->progress,
                         "%s was edited; the model's types take their names from it", path);
    return take_names(arena, &tree, curated, node_of, model);
}

static ca_status follow_beside(const ca_context *context, ca_arena *arena, const char *path,
                               ca_model *model, bool *is_in_atlas) {
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    CA_PATH(tree, folder, "tree.tsv");
    json_auto_t *record = ca_run_json_read(folder);
    const json_t *entry = ca_run_json_entry(record, name);
    *is_in_atlas =
        entry && g_file_test(tree, G_FILE_TEST_EXISTS) && ca_run_json_matches(path, entry);
    if (!*is_in_atlas)
        return CA_OK;
    const bool is_edited = !ca_run_json_matches(tree, ca_run_json_entry(record, "tree.tsv"));
    const ca_status status = follow(context, arena, folder, record, is_edited, model);
    /* A model is whole without the tree that it was made with. */
    return is_edited ? status : CA_OK;
}

ca_status ca_follow_curated_tree(const ca_context *context, ca_arena *arena, const char *path,
                                 ca_model *model) {
    bool is_in_atlas;
    CA_TRY(follow_beside(context, arena, path, model, &is_in_atlas));
    g_autofree char *linked = is_in_atlas ? NULL : realpath(path, NULL);
    return linked ? follow_beside(context, arena, linked, model, &is_in_atlas) : CA_OK;
}
