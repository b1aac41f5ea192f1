/* The inputs' own columns of obs, in cells.h5ad and counts.tsv. Nothing here is collective. */
#ifndef CA_DATASET_CARRIED_H
#define CA_DATASET_CARRIED_H

#include "dataset/groups.h"
#include "io/h5ad_writer.h"

/* A command that has this group carries columns. */
extern const ca_option_group ca_carry_options;

/* With several files, the column of cells.h5ad that has each cell's. */
#define CA_FILE_COLUMN "file"

/* The columns that --carry names, or NULL for all. The caller frees them. */
char **ca_carry_names(const ca_run *run);

/* Refuses a wrong --carry before the work. */
CA_CHECKED ca_status ca_carry_check(const ca_run *run, const ca_dataset *dataset);

/* Carried columns that have one value in each sample, and differ between samples. */
typedef struct {
    ca_names columns;
    const char ***values; /* by column, then by sample; NULL where it is missing */
} ca_sample_traits;

CA_CHECKED ca_status ca_carry_traits(const ca_run *run, ca_arena *arena, const ca_dataset *dataset,
                                     const ca_groups *samples, ca_sample_traits *traits);

/* Adds the columns after the command's own, under new names where theirs are taken. */
CA_CHECKED ca_status ca_carry_columns(ca_run *run, const ca_dataset *dataset,
                                      ca_h5ad_writer *writer);

#endif
