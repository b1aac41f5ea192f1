#include "output/shared_model.h"

#include <string.h>

char *ca_name_for_sharing(const ca_tree *tree, const char *name, const char *id) {
    GString *shared = g_string_new(name);
    bool may_have_batch = strstr(name, " (");
    for (int32_t at = 0; may_have_batch && at < tree->annotation_count; at++)
        may_have_batch = !ca_same_text(tree->annotations[at].label, name);
    for (int32_t at = 0; may_have_batch && at < tree->annotation_count; at++) {
        g_autofree char *batch = g_strconcat(" (", tree->annotations[at].batch, ")", NULL);
        g_autofree char *node = g_strconcat(" (", id, ")", NULL);
        g_string_replace(shared, batch, node, 0);
    }
    return g_string_free(shared, false);
}

static ca_status rename_nodes(ca_arena *arena, const ca_tree *tree, ca_model *model) {
    const ca_taxonomy *taxonomy = &model->taxonomy;
    const char **names;
    CA_NEW(arena, names, taxonomy->names.count);
    for (int64_t node = 0; node < taxonomy->names.count; node++) {
        g_autofree char *name =
            ca_name_for_sharing(tree, taxonomy->names.items[node], taxonomy->ids.items[node]);
        CA_FORMAT(arena, names[node], "%s", name);
    }
    model->taxonomy.names.items = names;
    CA_NEW(arena, model->labels.items, model->labels.count);
    for (int64_t type = 0; type < model->labels.count; type++)
        model->labels.items[type] = names[model->label_nodes[type]];
    return CA_OK;
}

/* Text goes in only by name, so that what a later stage records stays out. */
static json_t *numbers_and(json_t *object, const char *const *names) {
    json_t *kept = json_object(), *value;
    const char *name;
    json_object_foreach(object, name, value) {
        if (json_is_number(value) || json_is_boolean(value) || g_strv_contains(names, name))
            json_object_set(kept, name, value);
    }
    return kept;
}

/* Of those that take free text, only the names of columns and of presets. */
static json_t *harmless_options(const ca_run *run) {
    json_t *kept = json_object(), *value;
    const char *name;
    json_object_foreach(json_object_get(run->record, "options"), name, value) {
        const ca_option *option = ca_option_find(run->command->groups, name);
        const char *const columns[] = {"COLUMN", "COLUMN,...", NULL};
        if (option->kind != CA_TEXT || g_strv_contains(columns, option->placeholder) ||
            strcmp(name, "preset") == 0)
            json_object_set(kept, name, value);
    }
    return kept;
}

ca_status ca_model_for_sharing(const ca_run *run, const ca_tree *tree, const ca_model *model,
                               ca_model *shared, const char **record) {
    *shared = *model;
    CA_TRY(rename_nodes(run->arena, tree, shared));
    const char *const of_run[] = {"version",   "command",      "device", "blas_kernels", "stages",
                                  "each_rank", "unused_cells", "swarm",  "discriminant", NULL};
    const char *const of_file[] = {"format", "label_key", "layer", NULL};
    json_auto_t *kept = numbers_and(run->record, of_run);
    json_auto_t *files = json_array();
    json_auto_t *weak = json_array();
    size_t at;
    json_t *item;
    json_array_foreach(json_object_get(run->record, "files"), at, item) {
        json_array_append_new(files, numbers_and(item, of_file));
    }
    json_array_foreach(json_object_get(run->record, "weak_labels"), at, item) {
        const int64_t type = ca_names_find(model->labels, json_string_value(item));
        if (type >= 0)
            json_array_append_new(weak, ca_json_text(shared->labels.items[type]));
    }
    g_autofree char *text = NULL;
    if (json_object_update_new(kept, json_pack("{so sO sO}", "options", harmless_options(run),
                                               "files", files, "weak_labels", weak)) ||
        !(text = json_dumps(kept, JSON_INDENT(2) | JSON_REAL_PRECISION(9))))
        return ca_out_of_memory(run->context->error);
    CA_FORMAT(run->arena, *record, "%s\n", text);
    return CA_OK;
}
