/*
 * The command that adds studies to an atlas. The atlas's kept cells stand in for its studies: they
 * are integrated with the new ones, and the tree is searched again with the old relations frozen.
 */
#include "commands/atlas.h"

typedef struct {
    const char *atlas;
    bool same_lineage;
} graft_settings;

static const ca_option options[] = {
    {"atlas", CA_INPUT, offsetof(graft_settings, atlas), "DIR",
     .help = "A folder from 'atlas' or 'graft'. Its keys and settings are the defaults",
     .required = true},
    {"same-lineage", CA_FLAG, offsetof(graft_settings, same_lineage),
     .help =
         "The atlas was built with --subtree, and the new files have only cells of its lineage"},
};

static const ca_option_group graft_options = CA_OPTION_GROUP("Input", options, graft_settings);

static void record_earlier_files(json_t *record, ca_earlier_files files) {
    json_t *list = json_array();
    for (int64_t at = 0; at < files.count; at++)
        json_array_append_new(list, json_pack("{ss sI}", "path", files.items[at].path, "cells",
                                              (json_int_t)files.items[at].cells));
    json_object_set_new(record, CA_EARLIER_FILES, list);
}

static ca_status open_atlas(ca_run *run, ca_stored_atlas *atlas) {
    graft_settings settings;
    ca_options_fill(&graft_options, run->values, &settings);
    CA_TRY(ca_stored_atlas_open(run->context->comm, run->arena, settings.atlas, atlas));
    if (atlas->ontology && !g_hash_table_contains(run->values, "ontology"))
        ca_option_set(run->values, "ontology", atlas->ontology, false);
    CA_TRY_IN(ca_inherit_lineage(run, atlas->record, settings.same_lineage), run->context->error,
              "%s", settings.atlas);
    CA_TRY(ca_inherit_options(run, atlas->record));
    record_earlier_files(run->record, atlas->files);
    return CA_OK;
}

static ca_status graft(ca_run *run) {
    ca_stored_atlas atlas;
    ca_dataset_settings input;
    ca_harmonize_settings settings;
    CA_TRY(open_atlas(run, &atlas));
    CA_TRY(ca_harmonize_settings_read(run, &input, &settings));
    input.added = (ca_study_list){&atlas.kept, 1};
    input.earlier_files = atlas.files;
    settings.frozen_tree = atlas.tree;
    settings.found_lineages = atlas.found_lineages;
    const char *read[] = {atlas.record_path, atlas.tree};
    run->further_inputs = (ca_names){read, CA_COUNT(read)};

    ca_output *output;
    ca_dataset dataset;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    ca_progress_stage(run->context->progress, "Reading the studies");
    CA_TRY(ca_run_open_dataset(run, &input, &dataset));
    CA_TRY(ca_graft_find_absent(run->arena, &dataset, &settings.is_absent));
    return ca_run_build_atlas(run, &settings, &dataset, output);
}

static const ca_option_group *const groups[] = {&graft_options, CA_ATLAS_OPTIONS, &ca_run_options,
                                                NULL};

const ca_command ca_graft_command = {
    .about = {"graft", "Add studies to an atlas, without its old input files",
              "FILE... --atlas DIR -o DIR",
              "cellarbor graft d.h5ad --atlas atlas -o atlas2\n"
              "cellarbor graft e.h5ad --label-key annotation --atlas atlas2 -o atlas3\n"},
    .fewest_inputs = 1,
    .most_inputs = INT_MAX,
    .groups = groups,
    .run = graft,
    .files = CA_ATLAS_FILES};
