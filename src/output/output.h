/* A command's output, which appears whole or not at all. */
#ifndef CA_OUTPUT_OUTPUT_H
#define CA_OUTPUT_OUTPUT_H

#include "dataset/user_columns.h"
#include "io/table.h"
#include "output/staging.h"

#include <jansson.h>

typedef enum { CA_OUTPUT_FILE, CA_OUTPUT_FOLDER } ca_output_kind;

typedef struct {
    const char *path;
    bool force;
    double checkpoint_seconds;

    ca_output_kind kind;     /* a file is a model */
    const char *command;     /* of which alone it may replace a result */
    const char *usual_files; /* parted by spaces, so that a refusal of one comes before the work */
    ca_names inputs;         /* files, and folders of them, that it must not replace */
    bool is_dry_run;         /* which keeps no checkpoints */
    ca_names option_names, option_values; /* as a report lists them */
} ca_output_settings;

typedef struct {
    const ca_context *context;
    ca_arena *arena;
    ca_output_settings settings;
    ca_staging *place;         /* on rank 0 */
    char unfinished[PATH_MAX]; /* the folder that is written to */
    ca_comm alone;
    ca_stored_columns user_columns; /* as cells.h5ad has them, on rank 0 */
} ca_output;

/*
 * Collective; call it before the work. Checks what it would replace, locks the output against other
 * runs, makes a hidden place to write, and starts the checkpoints, which live there too.
 */
CA_CHECKED ca_status ca_output_begin(const ca_context *context, ca_arena *arena,
                                     const ca_output_settings *settings, ca_output **output);

/* Not collective. Where to write a file of the folder or, with NULL, the one file. */
CA_CHECKED ca_status ca_output_path(ca_output *output, const char *name, const char **path);

/* Not collective. Creates a table in the folder. */
CA_CHECKED ca_status ca_output_table(ca_output *output, ca_arena *arena, const char *name,
                                     ca_names header, ca_table_writer **table);

/*
 * Collective. The ranks that write large files together: the run's own comm or, if some rank cannot
 * reach the output, a comm of rank 0 alone. The other ranks then get NULL.
 */
CA_CHECKED ca_status ca_output_writers(ca_output *output, ca_comm **writers);

/* Collective. Writes the record as a folder's run.json, and puts the output in its place. */
CA_CHECKED ca_status ca_output_publish(ca_output *output, json_t *record);

/*
 * replacing.c has what an output may replace: an earlier result of the same command, and no file
 * that is an input or that no run wrote. None of it is collective.
 */
CA_CHECKED ca_status ca_replacing_check(const ca_output_settings *output, ca_error *error);

/* For a file that the run is to put in a folder. */
CA_CHECKED ca_status ca_replacing_check_member(const ca_output_settings *output, const char *name,
                                               ca_error *error);

/*
 * Checks every file of the unfinished output. Lists the files of the earlier result that are
 * `stale`, and those that were `edited` and are in the unfinished output's way, each followed by a
 * free name for it.
 */
CA_CHECKED ca_status ca_replacing_plan(const ca_context *context, const ca_output_settings *output,
                                       const char *unfinished, GPtrArray *stale, GPtrArray *edited);

#endif
