/*
 * The input files of a command as one table of cells.
 *
 * Files are put in an order that depends only on their contents, and a cell's number is its place
 * in that order. Batches, labels and annotations are numbered by their first cell. So no result
 * depends on the order of the arguments or on any name. Excluded cells count for nothing in that.
 */
#ifndef CA_DATASET_DATASET_H
#define CA_DATASET_DATASET_H

#include "base/order.h"
#include "dataset/file_names.h"
#include "dataset/nesting.h"
#include "dataset/study_list.h"
#include "io/cell_table.h"
#include "io/orthologs.h"
#include "io/source.h"

typedef struct {
    const char *batch_key; /* without one, each file is a batch */
    const char *layer, *obs, *gene_map;
    ca_cells_in cells_in;
    bool dry_run;

    /* No option sets these; a command may. */
    const char *covariates; /* columns, parted by commas */
    ca_study_list added;    /* files that come before the arguments; no option applies to them */
    ca_names known_genes;   /* such as a model's, to tell which side of a text matrix has genes */
    bool is_query;          /* of a command that fits on other files; only --ignore-label applies */
} ca_input_settings;

extern const ca_option_group ca_input_options;

typedef struct {
    const char *label_key;
    const char *unlabelled; /* labels that stand for none, parted by commas; or NULL */
} ca_label_settings;

extern const ca_option_group ca_label_options, ca_optional_label_options;

/* In the run's record: how many cells have each label that counts as missing. */
#define CA_UNLABELLED_CELLS "unlabelled_cells"

enum { CA_MOST_LEVELS = 16 };

/* About as many genes as a tissue expresses: a study that lists more is no wider for that. */
enum { CA_AMPLE_GENES = 12000 };

typedef struct {
    const char *path;
    int64_t first, cells; /* the numbers of its cells */
    int64_t included;     /* how many of them are not excluded */
    ca_source *source;
    ca_study_input input; /* with the command's options where it has none of its own */
    ca_cell_table *obs;   /* or NULL; its columns are among the source's */
    int64_t obs_matched;  /* cells */
    ca_layer layer;
    const char *layer_reason; /* why the layer is not X, or NULL */
    const char *no_layer;     /* the message if it has no usable matrix, or NULL */
} ca_study_file;

/* What outputs say of every cell, whether or not it takes part. */
typedef struct {
    ca_names batches, labels;
    int32_t *batch_of, *label_of;
    ca_paths paths; /* with several levels */
} ca_shown_cells;

/* Every rank has all of this; only the matrix and the embedding are split. */
typedef struct {
    ca_study_file *files;    /* in the order of the arguments, which outputs follow */
    ca_study_file **ordered; /* in the order of their cells' numbers */
    int64_t file_count;
    ca_file_names file_names;
    ca_share cells;
    ca_orthologs *orthologs; /* from --gene-map, or NULL */
    bool ignores_gene_case;  /* by --gene-map case */

    ca_names batches, labels; /* that some included cell has */
    int32_t *batch_of;        /* each cell's; -1 where it is missing, or is not one of those */
    int32_t *label_of; /* each cell's finest; -1 where it is missing, and for an excluded cell */
    int64_t levels;    /* the most label columns that a file has, and at least 1 */
    ca_paths paths;    /* with several levels, each cell's labels */

    /* The batches, parted by the first covariate and by all of them; without any, the batches. */
    ca_grouping donors, strata;

    ca_names exclusions;   /* reasons */
    int32_t *exclusion_of; /* each cell's, or -1; NULL if no option excludes cells */
    ca_shown_cells shown;
} ca_dataset;

static inline bool ca_is_excluded(const ca_dataset *dataset, int64_t cell) {
    return dataset->exclusion_of && dataset->exclusion_of[cell] >= 0;
}

/*
 * Opens the studies that run->inputs name, and reads their batches and, given a key, their labels.
 * A command that has ca_label_options needs labels from every file.
 */
CA_CHECKED ca_status ca_dataset_open(ca_run *run, const ca_input_settings *settings,
                                     const char *label_key, ca_dataset *dataset);

/* Not collective. A column of a file's cells as text. */
CA_CHECKED ca_status ca_study_column(ca_arena *arena, const ca_study_file *file, const char *key,
                                     ca_names *text);

/* Likewise, for batches, donors or samples: there a table's NA is missing unless it has quotes. */
CA_CHECKED ca_status ca_study_groups(ca_run *run, ca_arena *arena, const ca_study_file *file,
                                     const char *key, ca_names *text);

/* The cells of a file, counted from its first, that lie in a share of all cells. */
ca_share ca_study_part(const ca_study_file *file, ca_share cells);

typedef enum { CA_BY_NUMBER, CA_IN_INPUT_ORDER } ca_cell_order;

/* Not collective. The names of a share of the cells, counted in that order. */
CA_CHECKED ca_status ca_dataset_names(const ca_dataset *dataset, ca_arena *arena,
                                      ca_cell_order order, ca_share cells, ca_names *names);

/* Collective. Gives rank 0 the names of the cells in a rising list of numbers. */
CA_CHECKED ca_status ca_dataset_gather_names(ca_comm *comm, ca_arena *arena,
                                             const ca_dataset *dataset, const int64_t *cells,
                                             int64_t count, ca_names *names);

/* This rank's rows of obsm[key], on the device. */
CA_CHECKED ca_status ca_dataset_embedding(ca_run *run, const ca_dataset *dataset, const char *key,
                                          ca_matrix *embedding);

#endif
