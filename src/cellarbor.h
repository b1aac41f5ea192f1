/*
 * cellarbor: aligns the cell-type labels of single-cell studies into one tree, and labels new
 * cells.
 *
 * There are two ways in. A job is one command of the program, from files to files. The functions
 * at the end work in memory: they take a data set, and give a tree, a model or labels.
 *
 * Every rank calls a function that is marked collective, with the same arguments, and gets the same
 * status and message. No other function communicates. Make one call at a time, from one thread.
 */
#ifndef CELLARBOR_H
#define CELLARBOR_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CELLARBOR_API __attribute__((visibility("default")))

/* The first three are the program's exit statuses. */
typedef enum {
    CELLARBOR_OK = 0,
    CELLARBOR_FAILED = 1, /* bad input, or a run that failed */
    CELLARBOR_USAGE = 2,  /* an unknown command or option, or a bad value */
    CELLARBOR_STOPPED = 3 /* on request; a job fails instead, see cellarbor_job_was_stopped */
} cellarbor_status;

/*
 * A job has the same inputs, options and outputs as its command:
 *
 *     cellarbor_job *job = cellarbor_job_new("train");
 *     cellarbor_job_add_input(job, "reference.h5ad");
 *     cellarbor_job_set(job, "label-key", "cell_type");
 *     cellarbor_job_set(job, "output", "model.h5");
 *     if (cellarbor_job_run(job) != CELLARBOR_OK)
 *         fprintf(stderr, "%s\n", cellarbor_job_message(job));
 *     cellarbor_job_free(job);
 *     cellarbor_stop();
 */
typedef struct cellarbor_job cellarbor_job;

/* The caller frees the job. Strings given to it are copied; mistakes are reported when it runs. */
CELLARBOR_API cellarbor_job *cellarbor_job_new(const char *command);
CELLARBOR_API void cellarbor_job_add_input(cellarbor_job *job, const char *input);

/*
 * Sets an option by its long name, without dashes. A flag takes "true" or "false". A second value
 * replaces the first, but adds to it for "where" and "ignore-label".
 */
CELLARBOR_API void cellarbor_job_set(cellarbor_job *job, const char *option, const char *value);

/* Collective. Progress goes to stderr on rank 0. */
CELLARBOR_API cellarbor_status cellarbor_job_run(cellarbor_job *job);

/* Why the run failed, and what it has to print (on rank 0). The job owns both; neither is NULL. */
CELLARBOR_API const char *cellarbor_job_message(const cellarbor_job *job);
CELLARBOR_API const char *cellarbor_job_result(const cellarbor_job *job);

/* Whether the run failed because it was asked to stop. The same job then goes on from there. */
CELLARBOR_API bool cellarbor_job_was_stopped(const cellarbor_job *job);

/*
 * The library takes no signal; these two are for callers that do. The first is safe in a handler,
 * and needs to be called on one rank only. The running job, or else the next, soon saves its state
 * and fails, unless it is already putting its results in place. A call in memory stops likewise.
 */
CELLARBOR_API void cellarbor_request_stop(void);

/*
 * Removes what the running job has written, but for checkpoints that an earlier run began. Call it
 * from another thread, not from a handler, and then end the process: the job will not return.
 */
CELLARBOR_API void cellarbor_abandon(void);

/* Accepts NULL. */
CELLARBOR_API void cellarbor_job_free(cellarbor_job *job);

/* This process's rank: 0 when it runs alone. Under a launcher, this starts MPI if need be. */
CELLARBOR_API int cellarbor_rank(void);

/* Collective. Ends MPI, if the library started it. No job can run afterwards. */
CELLARBOR_API void cellarbor_stop(void);

CELLARBOR_API const char *cellarbor_version(void);

/* Descriptions of the commands and their options. The strings are static. */
typedef struct {
    const char *name, *summary;
    const char *usage;    /* what follows the name */
    const char *examples; /* whole command lines, each ending in a newline */
} cellarbor_command;

typedef struct {
    const char *name;
    char letter;             /* of its short form, or 0 */
    const char *placeholder; /* NULL for a flag */
    const char *initial;     /* NULL if it has no default */
    const char *help;
    const char *topic; /* NULL for an option that the command accepts but does not use */
} cellarbor_option;

/* These describe number `index`, counting from 0, and return false past the last. */
CELLARBOR_API bool cellarbor_describe_command(int index, cellarbor_command *command);
CELLARBOR_API bool cellarbor_describe_option(const char *command, int index,
                                             cellarbor_option *option);

/*
 * In memory. The caller owns all that it passes, and the library keeps no pointer to it after a
 * call. A result is whole on every rank, belongs to the caller, and is NULL after a failure.
 *
 * `options` is NULL, or names and values in turn up to a NULL, as for cellarbor_job_set. They are
 * those of the command of the same name, less those about its outputs.
 */

/* Where a call runs, and whom it tells. All zeros is valid: the ranks of a job, and silence. */
typedef struct {
    /* Points to an MPI_Comm, which each call duplicates. The caller has started MPI. */
    const void *communicator;

    /*
     * Called on rank 0, in the calling thread: as a stage starts, with a note that the program
     * would print, or else with the share of a pass that is done. The strings last for the callback
     * only. To cancel, call cellarbor_request_stop, here or anywhere.
     */
    void (*progress)(void *state, const char *stage, const char *note, double share);
    void *state;

    char message[2048]; /* why the last call failed, or "" */
} cellarbor_context;

/* A column of the table of cells. Text is UTF-8, and NULL or a code of -1 is missing. */
typedef struct {
    const char *name;
    const char *const *texts; /* one for each cell or, with codes, for each category */
    const int32_t *codes;     /* for each cell; or NULL */
    int32_t categories;
} cellarbor_column;

/*
 * A study is a file, or else arrays, which are read in place as a file would be. Every rank passes
 * all of them, and works on its own share of the rows.
 */
typedef struct {
    const char *path; /* as an argument of the program; the other fields are then unused */

    const char *name; /* for messages, and for its batch if no option names a column of them */
    int64_t cells, genes;
    const char *const *gene_names;
    const char *const *cell_names; /* or NULL; only the option "obs" needs them */

    /* Cells by genes, in CSR: row r runs from offsets[r] to offsets[r + 1]. NULL for no matrix. */
    const int64_t *offsets;
    const int32_t *indices;
    const float *values; /* counts, CPM or log1p values */

    const cellarbor_column *columns;
    int32_t column_count;

    /* Cells by dimensions, for the option "embedding"; or NULL. */
    const char *embedding_name;
    const float *embedding;
    int64_t dimensions;
} cellarbor_study;

/* Results list its cells in this order. */
typedef struct {
    const cellarbor_study *studies;
    int32_t count;
} cellarbor_dataset;

/* A tree of cell types. Node 0 is the root, whose parent is -1. */
typedef struct {
    int32_t count;
    const int32_t *parents;
    const char *const *ids, *const *names;
} cellarbor_nodes;

typedef struct {
    cellarbor_nodes nodes;

    /* The rows of tree.tsv that have labels: one for each label of each batch. */
    int32_t labels;
    const char *const *label_batches, *const *label_names;
    const int32_t *label_nodes;
    const float *label_supports; /* NaN unless the tree was searched for */

    int64_t cells, dimensions;
    const int32_t *cell_nodes; /* -1 for a cell that is excluded, or lacks a batch or a label */
    const float *embedding;    /* cells by dimensions */
} cellarbor_tree;

/* Collective. Integrates labelled studies, and aligns their labels in one tree. */
CELLARBOR_API cellarbor_status cellarbor_harmonize(cellarbor_context *context,
                                                   const cellarbor_dataset *dataset,
                                                   const char *const *options,
                                                   cellarbor_tree **tree);

/* Collective; rank 0 writes. Saves it as a tree.tsv, in place of any file at that path. */
CELLARBOR_API cellarbor_status cellarbor_tree_save(cellarbor_context *context,
                                                   const cellarbor_tree *tree, const char *path);

/* A model is for the ranks that made or loaded it. */
typedef struct {
    cellarbor_nodes nodes;
    int32_t types; /* the nodes that it has a probability for */
    const int32_t *type_nodes;
    int64_t genes;
    const char *const *gene_names;
} cellarbor_model;

/* Collective. Fits a model to labelled cells: on a tree that has their labels, or else NULL. */
CELLARBOR_API cellarbor_status cellarbor_train(cellarbor_context *context,
                                               const cellarbor_dataset *dataset,
                                               const cellarbor_tree *tree,
                                               const char *const *options, cellarbor_model **model);

/* Collective. Reads a model's file, or the folder of an atlas. */
CELLARBOR_API cellarbor_status cellarbor_model_load(cellarbor_context *context, const char *path,
                                                    cellarbor_model **model);

/* Collective; rank 0 writes. Saves it as it was fitted, in place of any file at that path. */
CELLARBOR_API cellarbor_status cellarbor_model_save(cellarbor_context *context,
                                                    const cellarbor_model *model, const char *path);

typedef enum {
    CELLARBOR_LABELLED = -1,
    CELLARBOR_NEW_TYPE,
    CELLARBOR_UNSURE,
    CELLARBOR_DOUBLET,
    CELLARBOR_EMPTY,
    CELLARBOR_EXCLUDED
} cellarbor_reason;

/* Columns of labels.tsv, with a value for each cell. The nodes and the types are the model's. */
typedef struct {
    int64_t cells;
    const int32_t *nodes;      /* `label`: the deepest that is sure, or the root for unknown */
    const int32_t *best_nodes; /* `best_label` */
    const int32_t *reasons;    /* a cellarbor_reason, why it is unknown */
    const int32_t *groups;     /* of new cells, from 0; or -1 */
    const float *confidence, *novelty;

    /* A cell lists every type in order or, if a model has over 256, only its likeliest. */
    const float *probabilities;  /* cells by `listed` */
    const int32_t *listed_types; /* likewise, the type of each; NULL if all are listed */
    int64_t listed;
} cellarbor_labels;

/* Collective. Labels cells with a model. */
CELLARBOR_API cellarbor_status cellarbor_annotate(cellarbor_context *context,
                                                  const cellarbor_dataset *dataset,
                                                  const cellarbor_model *model,
                                                  const char *const *options,
                                                  cellarbor_labels **labels);

/* Each frees a result with all that it points to, and accepts NULL. */
CELLARBOR_API void cellarbor_tree_free(cellarbor_tree *tree);
CELLARBOR_API void cellarbor_model_free(cellarbor_model *model);
CELLARBOR_API void cellarbor_labels_free(cellarbor_labels *labels);

#ifdef __cplusplus
}
#endif

#endif
