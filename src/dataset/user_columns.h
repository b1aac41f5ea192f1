/* The inputs' own columns of obs, in cells.h5ad and counts.tsv. Nothing here is collective. */
#ifndef CA_DATASET_USER_COLUMNS_H
#define CA_DATASET_USER_COLUMNS_H

#include "dataset/dataset.h"
#include "io/h5ad_writer.h"

/* With several files, the column of cells.h5ad that has each cell's. */
#define CA_FILE_COLUMN "file"

/* The columns that --carry names, or NULL for all. The caller frees them. */
char **ca_user_column_names(const ca_dataset_settings *settings);

/* Refuses a wrong --carry before the work. */
CA_CHECKED ca_status ca_user_columns_check(const ca_dataset *dataset, ca_error *error);

/* The columns that have one value in each sample, and differ between samples. */
typedef struct {
    ca_names columns;
    const char ***values; /* by column, then by sample; NULL where it is missing */
} ca_sample_traits;

CA_CHECKED ca_status ca_sample_traits_find(ca_arena *arena, const ca_dataset *dataset,
                                           const ca_groups *samples, ca_sample_traits *traits);

/* All zeros if the data set carries none. */
typedef struct {
    ca_names names;
    const char **stored_as; /* another name where a column's own is taken */
} ca_stored_columns;

/* Adds the columns after the command's own. */
CA_CHECKED ca_status ca_user_columns_write(const ca_context *context, ca_arena *arena,
                                           const ca_dataset *dataset, ca_h5ad_writer *writer,
                                           ca_stored_columns *stored);

#endif
