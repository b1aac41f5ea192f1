#include "model/model.h"

#include <glib.h>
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

ca_status ca_model_rename_for_sharing(ca_arena *arena, const ca_tree *tree, ca_model *model) {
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
