/* The files of a model, which docs/formats.md describes. */
#ifndef CA_IO_MODEL_FILE_H
#define CA_IO_MODEL_FILE_H

#include "model/model.h"

#define CA_MODEL_FORMAT "cellarbor model"
enum { CA_MODEL_VERSION = 2 };

/* Collective; rank 0 writes. `record` is JSON that tells how the model was made. */
CA_CHECKED ca_status ca_model_write(ca_comm *comm, const char *path, const ca_model *model,
                                    const char *record);

/* Collective. Reads and checks a model. Of a swarm, a rank has only its own members' moments. */
CA_CHECKED ca_status ca_model_read(ca_arena *arena, ca_comm *comm, const char *path,
                                   ca_model *model);

/* Not collective. The record of a model that ca_model_read has checked. */
CA_CHECKED ca_status ca_model_read_record(ca_arena *arena, const char *path, const char **record);

/* Not collective. Whether the file claims to be a model. */
bool ca_is_model(const char *path);

/*
 * Not collective. The weights of the evidence for novelty, from a table of `formula`, `feature` and
 * `weight`. What it does not list is 0.
 */
CA_CHECKED ca_status ca_weights_read(const char *path, ca_weights *weights, ca_error *error);

#endif
