/*
 * The input files of a command as one table of cells.
 *
 * Files are put in an order that depends only on their contents, and a cell's number is its place
 * in that order. Batches, labels and annotations are numbered by their first cell. So no result
 * depends on the order of the arguments or on any name. Excluded cells count for nothing in that.
 */
#ifndef CA_DATASET_DATASET_H
#define CA_DATASET_DATASET_H

#include "base/arena.h"
#include "base/order.h"
#include "comm/context.h"
#include "dataset/study_list.h"
#include "io/cell_table.h"
#include "io/orthologs.h"
#include "io/source.h"
#include "preprocess/value_kinds.h"
#include "tree/tree.h"

#include <glib.h>

/* The nesting that labels at several levels show. Nothing here is collective. */

/*
 * The distinct lists of labels that cells have, each from coarse to fine. A label comes again where
 * the next level does not split it.
 */
typedef struct {
    int64_t count;
    int64_t *starts; /* path p is labels[starts[p]] to labels[starts[p + 1]] */
    int32_t *labels;
    int32_t *path_of; /* each cell's, or -1 */
} ca_paths;

static inline int64_t ca_path_length(const ca_paths *paths, int64_t cell) {
    const int32_t path = paths->path_of[cell];
    return path < 0 ? 0 : paths->starts[path + 1] - paths->starts[path];
}

/* A cell's label at a depth, counted from 0, or its finest if it has none so deep; or -1. */
static inline int32_t ca_path_label(const ca_paths *paths, int64_t cell, int64_t depth) {
    const int32_t path = paths->path_of[cell];
    return path < 0
               ? -1
               : paths->labels[ca_min(paths->starts[path] + depth, paths->starts[path + 1] - 1)];
}

/* A label is nested in another that holds this share of its cells. */
#define CA_NESTED_SHARE 0.9

/* Arrays are by label. */
typedef struct {
    int32_t *parent;  /* the smallest label that it is nested in, or -1 */
    bool *is_split;   /* some label is nested in it */
    int64_t *cells;   /* at any level */
    int64_t *placed;  /* of those, the cells that have a label on a level above it */
    int32_t *holder;  /* the label next above it, or itself again, that holds most of those */
    int64_t *held;    /* and how many that holds */
    GHashTable *sums; /* cells, by pair of labels */
} ca_nesting;

/* `cells` gives each path's. */
CA_CHECKED ca_status ca_nesting_find(ca_arena *arena, const ca_paths *paths, const int64_t *cells,
                                     int64_t labels, ca_nesting *nesting);

/* Whether a label has just the cells of one above it. */
bool ca_nesting_is_same(const ca_nesting *nesting, int32_t label, int32_t above);

/* Whether any cell has both labels. */
bool ca_nesting_overlaps(const ca_nesting *nesting, int32_t one, int32_t other);

typedef struct ca_dataset ca_dataset;

typedef struct {
    const char *path;
    int64_t cells;
} ca_earlier_file;

typedef struct {
    ca_earlier_file *items;
    int64_t count;
} ca_earlier_files;

/* Any text may be NULL. It must last as long as the data set. */
typedef struct {
    ca_names arguments;    /* each is FILE, FILE:COLUMN or a manifest */
    ca_study_list studies; /* if there are any, the arguments are only their names */
    const char *batch_key; /* without one, each file is a batch */
    const char *layer, *obs, *gene_map;
    ca_cells_in cells_in;
    ca_names known_genes;   /* such as a model's, to tell which side of a text matrix has genes */
    ca_names named_columns; /* that later stages will ask for, to spell a table's headings by */
    const char *carry;      /* the user's columns for outputs: "all", "none" or a list */

    const char *label_key;
    const char *labels_needed_by; /* the command that refuses a file without a label key */
    const char *unlabelled;       /* labels that stand for none, parted by commas */

    const char *covariates; /* columns, parted by commas */
    bool reads_covariates;  /* those, and any that a manifest names */
    bool pools_sorted_strata;

    /* The cells to fit on. */
    const char *where, *ignored_labels; /* a line for each */
    const char *subtree;                /* a node of the earlier atlas, or else of the given tree */
    const char *earlier_atlas, *given_tree;
    const ca_tree *read_tree; /* a given one that is in memory */

    /* If these cells only test a model of other ones. Then they are chosen by label alone. */
    const ca_dataset *reference;

    /* For a graft. */
    ca_study_list
        added; /* files that come before the arguments; no other setting applies to them */
    ca_earlier_files earlier_files; /* that its atlas was made of */
} ca_dataset_settings;

enum { CA_MOST_LEVELS = 16 };

/* Parts the labels of one cell, which run from coarse to fine. No UTF-8 text has this byte. */
#define CA_LEVEL_MARK "\xff"

/* The column of outputs that says why a cell was excluded. */
#define CA_EXCLUDED_COLUMN "excluded"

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
    int64_t missing_labels, missing_batches;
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

/* What a report calls files: a path's last part or, of several alike, "a.h5ad (file 2, 700 cells)".
 */
typedef struct {
    ca_dictionary *paths;
    ca_names names;
} ca_file_names;

typedef struct {
    ca_dictionary *labels;
    GArray *cells; /* an int64_t for each */
} ca_label_counts;

/* Every rank has all of this; only the matrix and the embedding are split. */
struct ca_dataset {
    ca_dataset_settings settings;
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
    ca_label_counts unlabelled; /* that counted as missing */

    /* The batches, parted by the first covariate and by all of them; without any, the batches. */
    ca_grouping donors, strata;
    int64_t listed_strata; /* before any were pooled; 0 without covariates */
    int64_t sorted_strata; /* that were pooled */

    ca_names exclusions;     /* reasons */
    int32_t *exclusion_of;   /* each cell's, or -1; NULL if no option excludes cells */
    int64_t *excluded_cells; /* for each reason */
    ca_shown_cells shown;
};

static inline bool ca_is_excluded(const ca_dataset *dataset, int64_t cell) {
    return dataset->exclusion_of && dataset->exclusion_of[cell] >= 0;
}

static inline bool ca_has_covariates(const ca_dataset *dataset) {
    return ca_max(dataset->donors.count, dataset->strata.count) > dataset->batches.count;
}

/* Opens the files, and reads their batches and, given a key, their labels. */
CA_CHECKED ca_status ca_dataset_open(const ca_context *context, ca_arena *arena,
                                     const ca_dataset_settings *settings, ca_dataset *dataset);

/* As ca_fail, with the arguments before the message, for a fault of no one file. */
#define ca_fail_on_dataset(error, dataset, ...)                                                    \
    (ca_error_set(error, __VA_ARGS__), ca_blame_dataset(error, dataset), CA_FAILED)
void ca_blame_dataset(ca_error *error, const ca_dataset *dataset);

/* Not collective. A column of a file's cells as text. */
CA_CHECKED ca_status ca_study_column(ca_arena *arena, const ca_study_file *file, const char *key,
                                     ca_names *text);

/* Likewise, for batches, donors or samples: there a table's NA is missing unless it has quotes. */
CA_CHECKED ca_status ca_study_groups(const ca_context *context, ca_arena *arena,
                                     const ca_study_file *file, const char *key, ca_names *text);

/* The cells of a file, counted from its first, that lie in a share of all cells. */
ca_share ca_study_part(const ca_study_file *file, ca_share cells);

/* Not collective. Copies an item of `size` bytes for each cell, by number. As ca_arena_alloc. */
void *ca_in_input_order(ca_arena *arena, const ca_dataset *dataset, const void *items, size_t size);

typedef enum { CA_BY_NUMBER, CA_IN_INPUT_ORDER } ca_cell_order;

/* Not collective. The names of a share of the cells, counted in that order. */
CA_CHECKED ca_status ca_dataset_names(const ca_dataset *dataset, ca_arena *arena,
                                      ca_cell_order order, ca_share cells, ca_names *names);

/* Collective. Gives rank 0 the names of the cells in a rising list of numbers. */
CA_CHECKED ca_status ca_dataset_gather_names(ca_comm *comm, ca_arena *arena,
                                             const ca_dataset *dataset, const int64_t *cells,
                                             int64_t count, ca_names *names);

/* Not collective. Fails unless every file has obsm[key], and with as many columns. */
CA_CHECKED ca_status ca_dataset_embedding_width(const ca_dataset *dataset, const char *key,
                                                int64_t *width, ca_error *error);

/* This rank's rows of obsm[key], on the device. */
CA_CHECKED ca_status ca_dataset_embedding(const ca_context *context, ca_arena *arena,
                                          const ca_dataset *dataset, const char *key,
                                          ca_matrix *embedding);

/* A column that puts cells in groups, such as donors or clusters, numbered by their first cells. */
typedef struct {
    ca_names names;
    int32_t *group_of; /* for every cell; -1 where it is missing */
} ca_groups;

typedef enum { CA_ACROSS_FILES, CA_WITHIN_FILES } ca_group_scope;

/* Not collective. Within files, one name in two files is two groups. */
CA_CHECKED ca_status ca_groups_read(const ca_context *context, ca_arena *arena,
                                    const ca_dataset *dataset, const char *key,
                                    ca_group_scope scope, ca_groups *groups);

/* The cells of one batch in one file came from one source, and so were processed alike. */
typedef struct {
    const ca_study_file *file;
    int32_t batch;         /* or -1 */
    int32_t first_of_file; /* a file's follow each other, from this one on */
    int64_t cells, included, first_cell;
} ca_file_batch;

typedef struct {
    ca_file_batch *items; /* in the order of the arguments */
    int64_t count;
    int32_t *number_of; /* for every cell */
} ca_file_batches;

/* Not collective. */
CA_CHECKED ca_status ca_file_batches_find(ca_arena *arena, const ca_dataset *dataset,
                                          ca_file_batches *found);

/* Not collective. Of its own files, and of any that its atlas was made of. */
CA_CHECKED ca_status ca_file_names_find(ca_arena *arena, const ca_dataset *dataset,
                                        ca_file_names *files);

/* Any other text stays as it is. */
const char *ca_file_name_of(const ca_file_names *files, const char *path);
const char *ca_file_path_of(const ca_file_names *files, const char *name);

/* Not collective. Marks the genes that CELLxGENE zeroes in X, and keeps in raw. */
CA_CHECKED ca_status ca_find_filtered_genes(ca_arena *arena, const ca_frame *genes,
                                            bool **is_filtered);

/* Where the sign of a condition such as COLUMN=VALUE starts, or else its end. */
const char *ca_condition_sign(const char *text);

/* What the genes of a few cells show of a layer's values. Nothing here is collective. */

/* Each of a few stretches of the file is judged by itself, as it may be a batch. */
typedef struct {
    bool has_negative, has_guess, has_logarithms;
    bool has_only_counts; /* whole numbers, of which some are above 1 */
    uint64_t pattern;     /* a hash of where the values are not 0 */
} ca_value_probe;

CA_CHECKED ca_status ca_probe_values(ca_device *device, const ca_layer *layer, int64_t cells,
                                     ca_value_probe *probe);

/* Whether the genes have been scaled, without centring, in the cells that are marked. */
CA_CHECKED ca_status ca_probe_scaling(const ca_layer *layer, const bool *is_marked, int64_t cells,
                                      ca_error *error, bool *is_scaled);

#endif
