/* The command that aligns the studies' labels in one tree. */
#include "commands/common/harmonizing.h"
#include "commands/common/request.h"

static ca_status prepare(ca_run *run, ca_harmonized *result) {
    ca_dataset_settings input;
    ca_harmonize_settings settings;
    ca_dataset dataset;
    CA_TRY(ca_harmonize_settings_read(run, &input, &settings));
    CA_TRY(ca_run_open_dataset(run, "Reading the studies", &input, &dataset));
    return ca_run_prepare_tree(run, &settings, &dataset, result);
}

ca_status ca_run_harmonize(ca_run *run, ca_harmonized *result) {
    CA_TRY(prepare(run, result));
    return ca_harmonize(run->context, run->arena, result);
}

static ca_status harmonize(ca_run *run) {

    ca_output *output;
    ca_harmonized result;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(prepare(run, &result));
    if (ca_run_is_dry(run))
        return ca_run_estimate_tree(run, &result, (ca_planned_stages){0});
    CA_TRY(ca_harmonize(run->context, run->arena, &result));
    ca_record_harmonized(run->record, &result);
    CA_TRY(ca_run_write_tree(run, output, &result, &(ca_leaves){0}));
    return ca_run_publish(run, output);
}

static const ca_option_group *const groups[] = {CA_HARMONIZING_OPTIONS, &ca_subtree_options,
                                                &ca_run_options, NULL};

const ca_command ca_harmonize_command = {
    .about =
        {"harmonize", "Integrate labelled studies, and align their labels in one tree",
         "FILE... --label-key COLUMN [--batch-key COLUMN] -o DIR",
         "cellarbor harmonize a.h5ad b.h5ad c.h5ad --label-key cell_type -o tree\n"
         "cellarbor harmonize all.h5ad --batch-key study --label-key cell_type --embedding X_scVI "
         "-o "
         "tree\n"
         "mpirun -np 4 cellarbor harmonize *.h5ad --label-key cell_type --preset otharmonizer -o "
         "tree\n"},
    .groups = groups,
    .run = harmonize,
    .files = CA_HARMONIZED_FILES};
