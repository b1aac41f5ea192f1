#include "dataset/subtree.h"

#include "dataset/placement.h"
#include "runtime/contents.h"

enum { MOST_LISTED = 40 };

typedef struct {
    const char *node, *atlas;
} subtree_settings;

static const ca_option subtree_options[] = {
    {"subtree", CA_TEXT, offsetof(subtree_settings, node), "NODE",
     .help = "Fit only on one lineage of an earlier tree, given by its top node's id or name"},
    {"atlas", CA_TEXT, offsetof(subtree_settings, atlas), "DIR",
     .help = "The folder that has that tree"},
};

const ca_option_group ca_subtree_options =
    CA_OPTION_GROUP("Choosing cells", subtree_options, subtree_settings);

/* A node is known by its id, by its name, or by a label that no other node has. */
static ca_status find_node(const ca_placement *placement, const char *wanted, int32_t *node,
                           ca_error *error) {
    const ca_names names = placement->taxonomy.names;
    *node = (int32_t)ca_names_find(placement->taxonomy.ids, wanted);
    if (*node < 0)
        *node = (int32_t)ca_names_find(names, wanted);
    if (*node >= 0)
        return CA_OK;
    int32_t other;
    *node = ca_tree_find_label(&placement->tree, wanted, &other);
    if (other >= 0)
        return ca_fail(error, "the label '%s' is in both %s and %s; give one of those ids", wanted,
                       placement->taxonomy.ids.items[*node], placement->taxonomy.ids.items[other]);
    char listed[1400];
    if (*node < 0)
        return ca_fail(error, "there is no node '%s'; the nodes are %s", wanted,
                       ca_names_preview((ca_names){names.items + 1, names.count - 1}, MOST_LISTED,
                                        listed, sizeof listed));
    return CA_OK;
}

ca_status ca_select_subtree(ca_run *run, const ca_dataset *dataset, bool **inside,
                            const char **reason) {
    ca_error *error = run->context->error;
    subtree_settings settings;
    ca_options_fill(&ca_subtree_options, run->values, &settings);
    *inside = NULL;
    if (!settings.node)
        return settings.atlas && ca_option_find(run->command->groups, "subtree")
                   ? ca_fail_usage(error, "--atlas needs --subtree; 'graft' adds to an atlas")
                   : CA_OK;
    const char *path = settings.atlas ? settings.atlas : g_hash_table_lookup(run->values, "tree");
    if (!path)
        return ca_fail_usage(error, "--subtree needs --atlas, the folder of the earlier tree");
    CA_TRY(ca_contents_choose(run->arena, "tree.tsv", &path));
    ca_placement placement;
    int32_t top;
    CA_TRY(ca_place_by_file(run, dataset, path, &placement));
    CA_TRY_IN(find_node(&placement, settings.node, &top, error), error, "%s", path);
    CA_FORMAT(run->arena, *reason, "outside %s", placement.taxonomy.names.items[top]);
    CA_NEW_UNSET(run->arena, *inside, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        (*inside)[cell] = placement.node_of[cell] >= 0 &&
                          ca_taxonomy_contains(&placement.taxonomy, top, placement.node_of[cell]);
    return CA_OK;
}
