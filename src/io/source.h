/*
 * An input file of any format: cells with a table of columns, and matrices (layers) that each have
 * a table of genes. Nothing here is collective, and messages name the file.
 */
#ifndef CA_IO_SOURCE_H
#define CA_IO_SOURCE_H

#include "base/names.h"
#include "base/sizes.h"
#include "comm/comm.h"
#include "comm/share.h"
#include "io/column.h"
#include "io/rows.h"

/* A table of cells or of genes. */
typedef struct ca_frame ca_frame;
struct ca_frame {
    int64_t rows;
    ca_names columns;
    /* Reads a column that is listed or, with NULL, the rows' names. */
    ca_status (*read)(const ca_frame *frame, ca_arena *arena, const char *name, ca_column *column);
    void *state;
    /* Reads the names of at least one row, and no others; NULL if they are not stored for that. */
    ca_status (*pick_names)(const ca_frame *frame, ca_arena *arena, ca_picked rows,
                            ca_names *names);
    bool lends_text; /* what is read lasts only as long as the frame does */
};

typedef struct ca_layer ca_layer;
struct ca_layer {
    const char *name, *layout;
    ca_frame genes;
    bool starts_negative; /* in some feature, which need not be a gene */
    bool seeks_rows;      /* reading a few rows costs no more than their share of the whole */
    ca_status (*read)(const ca_layer *layer, const ca_row_request *request);
    void *state;
};

typedef struct ca_source ca_source;
struct ca_source {
    const char *path;
    const char *format; /* for people */
    const char *name;   /* of the study: the file's, without folder and extension */
    const char *layer;  /* that was asked for, without the name of a modality; or NULL */
    ca_error *error;
    ca_frame cells;
    ca_names layers; /* with "X" and "raw", if it has those */
    ca_names embeddings;
    /* These take names that are listed. */
    ca_status (*open_layer)(const ca_source *source, ca_arena *arena, const char *name,
                            ca_layer *layer);
    ca_status (*read_embedding)(const ca_source *source, ca_arena *arena, const char *name,
                                int64_t first, int64_t count, float **rows, int64_t *cols);
    bool drops_other_features; /* by its format's custom, only genes count towards its size */
    /*
     * A matrix in text does not say which side has the cells. It has no `cells` or layers until
     * `orient`, which is NULL in other formats, has been told.
     */
    const char *corner;
    ca_names row_names, column_names;
    ca_status (*orient)(ca_source *source, ca_arena *arena, bool cells_in_rows);
    void *state;
};

/* Tells the format by content. `layer` may name a 10x genome or a modality, with its own cells. */
CA_CHECKED ca_status ca_source_open(ca_arena *arena, ca_comm *comm, const char *path,
                                    const char *layer, ca_source **source);

/* Sources of which only the one in hand is open. Each is opened again whenever it is read. */
typedef struct ca_shelf ca_shelf;

#define CA_CHANGED_FILE                                                                            \
    "it has changed since this run first read it; run again once nothing writes to it"

CA_CHECKED ca_status ca_shelf_new(ca_arena *arena, ca_shelf **shelf);

/* As ca_source_open, with the shelf's arena. A matrix in text, which holds no file, stays open. */
CA_CHECKED ca_status ca_shelf_open(ca_arena *arena, ca_shelf *shelf, const char *path,
                                   const char *layer, ca_source **source);

/* The files that hold a source, with its matrix in the first. It need not exist, or be sound. */
CA_CHECKED ca_status ca_source_files(ca_arena *arena, const char *path, ca_names *files);

/* Fails, with the valid names, unless the list has this one. `what` is such as "layer". */
CA_CHECKED ca_status ca_source_require(const ca_source *source, const char *what, ca_names names,
                                       const char *name);

/* A frame of text in memory. values[0] names the rows, and values[1 + c] is column c. */
CA_CHECKED ca_status ca_frame_of_text(ca_arena *arena, ca_names columns, const ca_names *values,
                                      ca_frame *frame);

/* Reads a column of any type as text. Empty text is missing, and so NULL. */
CA_CHECKED ca_status ca_frame_text(const ca_frame *frame, ca_arena *arena, const char *name,
                                   ca_names *text);

/* The rows' names, of which none is NULL. */
CA_CHECKED ca_status ca_frame_names(const ca_frame *frame, ca_arena *arena, ca_names *names);

/* The same for some rows, into the caller's list. */
CA_CHECKED ca_status ca_frame_pick_names(const ca_frame *frame, ca_arena *arena, ca_picked rows,
                                         const char **names);

/* Marks the features that are not genes, such as antibodies. */
CA_CHECKED ca_status ca_find_other_features(ca_arena *arena, const ca_frame *frame,
                                            bool **is_other);

/* Makes that the source's one layer, and its state. */
CA_CHECKED ca_status ca_source_set_only_layer(ca_arena *arena, ca_layer layer, ca_source *source);

/* Reads again, a slab at a time, the part of a layer that a rank has no room to keep. */

typedef struct ca_rereader ca_rereader;

/* `path` is for messages. It and the layer must last as long as the arena. */
CA_CHECKED ca_status ca_rereader_new(ca_arena *arena, const char *path, const ca_layer *layer,
                                     ca_share part, ca_rereader **rereader);

/*
 * As the layer's own `read`, for rows of the part. A layer that would be scanned whole for each
 * request is scanned once, at the first, into a temporary file that has no name.
 */
CA_CHECKED ca_status ca_reread(ca_rereader *rereader, const ca_row_request *request);

#endif
