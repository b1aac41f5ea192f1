/* The studies that a command's arguments and manifests name. Nothing here is collective. */
#ifndef CA_DATASET_STUDY_LIST_H
#define CA_DATASET_STUDY_LIST_H

#include "base/names.h"
#include "base/progress.h"

typedef enum { CA_CELLS_IN_AUTO, CA_CELLS_IN_ROWS, CA_CELLS_IN_COLUMNS } ca_cells_in;

/* One input file and how to read it. All but the path may be left out. */
typedef struct {
    const char *path;
    const char *batch; /* the name of one batch for all its cells; it goes before `batch_key` */
    const char *batch_key, *label_key, *layer;
    const char *obs; /* a table with more columns for its cells */
    ca_cells_in cells_in;
    const char *covariates; /* columns, parted by commas */
    /* In place of the file's own, for outputs. Its rows are named by the files they came from. */
    const struct ca_frame *user_columns;
    struct ca_source *source; /* if it is open already, and `path` is only its name */
} ca_study_input;

typedef struct {
    ca_study_input *items;
    int64_t count;
} ca_study_list;

/* Reads arguments of the forms FILE, FILE:COLUMN and MANIFEST. `progress` may be NULL. */
CA_CHECKED ca_status ca_study_list_read(ca_arena *arena, ca_names arguments, ca_progress *progress,
                                        ca_study_list *list);

/* Every file that the arguments lead to: through manifests and into folders too. */
CA_CHECKED ca_status ca_study_list_files(ca_arena *arena, ca_names arguments, ca_names *files);

#endif
