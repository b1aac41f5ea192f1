/*
 * The command that adds studies to an atlas. The atlas's kept cells stand in for its studies: they
 * are integrated with the new ones, and the tree is searched again with the old relations frozen.
 */
#include "atlas/changes.h"
#include "atlas/finish.h"
#include "atlas/given_tree.h"
#include "atlas/inherit.h"
#include "atlas/kept_cells.h"
#include "atlas/old_columns.h"
#include "output/term_outputs.h"
#include "runtime/contents.h"

#include <string.h>

typedef struct {
    const char *atlas;
    bool same_lineage;
} graft_settings;

static const ca_option options[] = {
    {"atlas", CA_TEXT, offsetof(graft_settings, atlas), "DIR",
     .help = "A folder from 'atlas' or 'graft'. Its keys and settings are the defaults",
     .required = true},
    {"same-lineage", CA_FLAG, offsetof(graft_settings, same_lineage),
     .help =
         "The atlas was built with --subtree, and the new files have only cells of its lineage"},
};

static const ca_option_group graft_options = CA_OPTION_GROUP("Input", options, graft_settings);

static ca_status open_atlas(ca_run *run, const graft_settings *settings, ca_study_input *kept,
                            const char **tree_path) {
    const char *folder = settings->atlas;
    json_t *record;
    CA_TRY(ca_contents_verify(run->context->comm, run->arena, folder, &record));
    if (!json_object_get(record, "kept_cells"))
        return ca_fail(run->context->error, "%s: it is no atlas; make one with 'cellarbor atlas'",
                       folder);
    if (json_object_get(record, "ontology") && !g_hash_table_contains(run->values, "ontology"))
        g_hash_table_insert(run->values, g_strdup("ontology"),
                            g_build_filename(folder, CA_ONTOLOGY_FILE, NULL));
    CA_TRY_IN(ca_inherit_lineage(run, record, settings->same_lineage), run->context->error, "%s",
              folder);
    CA_TRY(ca_inherit_options(run, record));
    *kept = (ca_study_input){.batch_key = "batch", .label_key = "label"};
    CA_TRY(ca_old_columns_open(run, folder, record, &kept->carried));
    if (json_is_true(json_object_get(record, "kept_covariates")))
        kept->covariates = CA_KEPT_DONOR "," CA_KEPT_STRATUM;
    const json_int_t levels = json_integer_value(json_object_get(record, "label_levels"));
    for (json_int_t level = ca_min(levels, CA_MOST_LEVELS) - 1; level > 0; level--)
        CA_FORMAT(run->arena, kept->label_key, CA_KEPT_LEVEL "%lld,%s", level, kept->label_key);
    CA_FORMAT(run->arena, kept->path, "%s/" CA_KEPT_FILE, folder);
    CA_FORMAT(run->arena, *tree_path, "%s/tree.tsv", folder);
    /* Files that options name are inputs: no output replaces them, and checkpoints follow them. */
    g_hash_table_insert(run->values, g_strdup("atlas record"),
                        g_build_filename(folder, CA_RECORD, NULL));
    g_hash_table_insert(run->values, g_strdup("atlas tree"), g_strdup(*tree_path));
    return CA_OK;
}

/* The atlas's other cells keep their rows and count towards their labels' sizes, and no more. */
static ca_status use_kept_cells(ca_run *run, ca_harmonized *grafted) {
    CA_ARENA(scratch, run->context->error);
    ca_dataset *dataset = &grafted->dataset;
    const ca_study_file *old = &dataset->files[0];
    ca_names kept;
    bool *is_old;
    CA_TRY(ca_frame_text(&old->source->cells, &scratch, CA_KEPT_COLUMN, &kept));
    CA_NEW(&scratch, is_old, dataset->batches.count);
    const int32_t *label_of = dataset->label_of;
    CA_NEW_UNSET(run->arena, dataset->label_of, dataset->cells.total);
    memcpy(dataset->label_of, label_of, (size_t)dataset->cells.total * sizeof(int32_t));
    for (int64_t cell = old->first; cell < old->first + old->cells; cell++) {
        if (g_strcmp0(kept.items[cell - old->first], CA_KEPT_VALUE) != 0)
            dataset->label_of[cell] = grafted->annotations.fitted[cell] = -1;
        if (dataset->batch_of[cell] >= 0)
            is_old[dataset->batch_of[cell]] = true;
    }
    for (const ca_study_file *file = old + 1; file < old + dataset->file_count; file++) {
        /* A batch that is named after its file has been given another name if that one was taken.
         */
        const bool by_file = !file->input.batch && !file->input.batch_key;
        for (int64_t cell = file->first; cell < file->first + (by_file ? 1 : file->cells); cell++) {
            const int64_t batch = by_file ? ca_names_find(dataset->batches, file->source->name)
                                          : dataset->batch_of[cell];
            if (batch >= 0 && is_old[batch])
                return ca_fail(
                    scratch.error,
                    "%s: the atlas has a batch '%s' already; give a new study a new name",
                    file->path, dataset->batches.items[batch]);
        }
    }
    return CA_OK;
}

/* The atlas's cells that it kept no counts of have no place in the new embedding. */
static ca_status blank_unkept(ca_run *run, const ca_harmonized *grafted) {
    CA_ARENA(scratch, run->context->error);
    const ca_study_file *old = &grafted->dataset.files[0];
    const ca_share cells = grafted->dataset.cells, part = ca_study_part(old, cells);
    if (!part.count)
        return CA_OK;
    const int64_t first = old->first + part.first, cols = grafted->embedding.cols;
    const ca_matrix rows = CA_ROWS(grafted->embedding, first - cells.first, part.count);
    float *host;
    CA_NEW_UNSET(&scratch, host, part.count * cols);
    CA_TRY(CA_GET(run->context->device, host, rows, part.count * cols));
    for (int64_t at = 0; at < part.count * cols; at++)
        host[at] = grafted->annotations.fitted[first + at / cols] < 0 ? NAN : host[at];
    return CA_PUT(run->context->device, rows, host, part.count * cols);
}

static ca_status graft(ca_run *run) {
    graft_settings settings;
    ca_options_fill(&graft_options, run->values, &settings);
    ca_study_input kept;
    const char *tree_path;
    ca_output *output;
    ca_harmonized grafted;
    ca_tree frozen;
    CA_TRY(open_atlas(run, &settings, &kept, &tree_path));
    CA_TRY(ca_output_begin(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_harmonize_open(run, (ca_study_list){&kept, 1}, &grafted));
    CA_TRY(use_kept_cells(run, &grafted));
    CA_TRY(ca_given_tree_to_extend(run, tree_path, &grafted, &frozen));
    CA_TRY(ca_harmonize_build(run, &frozen, &grafted));
    if (run->context->comm->rank == 0)
        CA_TRY(ca_output_changes(run, output, &frozen, &grafted.built.tree));
    CA_TRY(blank_unkept(run, &grafted));
    CA_TRY(ca_atlas_finish(run, output, 1, &grafted));
    return ca_output_publish(run, output);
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
    .run = graft};
