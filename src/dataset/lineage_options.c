#include "dataset/lineage_options.h"

typedef struct {
    bool no_lineages;
} lineage_choice;

static const ca_option options[] = {
    {"no-lineages", CA_FLAG, offsetof(lineage_choice, no_lineages),
     .help = "Add no nodes, such as T cell or myeloid cell, that no study names"},
};

const ca_option_group ca_lineage_options = CA_OPTION_GROUP("Tree", options, lineage_choice);

bool ca_lineages_are_wanted(const ca_run *run) {
    lineage_choice choice;
    ca_options_fill(&ca_lineage_options, run->values, &choice);
    return !choice.no_lineages;
}

ca_status ca_add_lineages(ca_run *run, const ca_lineage_evidence *evidence, bool ignores_names,
                          ca_tree *tree) {
    CA_ARENA(scratch, run->context->error);
    ca_lineage_settings settings = ca_lineage_defaults;
    settings.names_weight = ignores_names ? 0 : settings.names_weight;
    const int32_t before = tree->nodes;
    CA_TRY(ca_lineages_find(run->arena, &settings, evidence, tree));
    ca_names added = {0};
    char preview[512];
    CA_NEW(&scratch, added.items, tree->nodes - before);
    for (int32_t node = before; node < tree->nodes; node++)
        added.items[added.count++] = tree->lineages[node].name;
    if (added.count)
        ca_progress_note(run->context->progress, "lineages that no label names: %s",
                         ca_names_preview(added, 4, preview, sizeof preview));
    json_object_set_new(run->record, "added_lineages", json_integer(added.count));
    return CA_OK;
}
