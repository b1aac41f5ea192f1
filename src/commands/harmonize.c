/* The command that aligns the studies' labels in one tree. */
#include "dataset/subtree.h"
#include "harmonize/harmonizing.h"

static ca_status harmonize(ca_run *run) {
    ca_output *output;
    ca_harmonized result;
    CA_TRY(ca_output_begin(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_harmonize_open(run, (ca_study_list){0}, &result));
    CA_TRY(ca_harmonize_build(run, NULL, &result));
    CA_TRY(ca_harmonize_write(run, output, &result));
    return ca_output_publish(run, output);
}

static const ca_option_group *const groups[] = {CA_HARMONIZING_OPTIONS, &ca_subtree_options,
                                                &ca_run_options, NULL};

const ca_command ca_harmonize_command = {
    {"harmonize", "Integrate labelled studies, and align their labels in one tree",
     "FILE... --label-key COLUMN [--batch-key COLUMN] -o DIR",
     "cellarbor harmonize a.h5ad b.h5ad c.h5ad --label-key cell_type -o tree\n"
     "cellarbor harmonize all.h5ad --batch-key study --label-key cell_type --embedding X_scVI -o "
     "tree\n"
     "mpirun -np 4 cellarbor harmonize *.h5ad --label-key cell_type --preset otharmonizer -o "
     "tree\n"},
    1,
    INT32_MAX,
    groups,
    harmonize};
