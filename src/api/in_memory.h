/* The parts of the calls in memory. */
#ifndef CA_API_IN_MEMORY_H
#define CA_API_IN_MEMORY_H

#include "cellarbor.h"
#include "comm/comm.h"
#include "dataset/study_list.h"

/* A caller's data set as the studies of a run. */

/* Not collective. Checks each study in memory, and opens it as a source that reads it in place. */
CA_CHECKED ca_status ca_studies_of_caller(ca_arena *arena, const cellarbor_dataset *dataset,
                                          ca_progress *progress, ca_names *names,
                                          ca_study_list *list);

/*
 * The bytes of a tree's or a model's file. A result of the library is read back from those, so it
 * is just what the program would have saved, and holds on to nothing of the run that made it.
 */

typedef struct {
    char *bytes; /* on rank 0 */
    int64_t size;
} ca_snapshot;

/* An empty file of this rank's own, which goes when the arena is cleared. */
CA_CHECKED ca_status ca_snapshot_path(ca_arena *arena, const char **path);

/* For rank 0. */
CA_CHECKED ca_status ca_snapshot_take(ca_arena *arena, const char *path, ca_snapshot *snapshot);

/* Collective. Takes it of rank 0's file at such a path, and gives the other ranks' files its bytes.
 */
CA_CHECKED ca_status ca_snapshot_share(ca_comm *comm, ca_arena *arena, const char *path,
                                       ca_snapshot *snapshot);

/* For rank 0. The file appears whole or not at all, and is as private as one that it replaces. */
CA_CHECKED ca_status ca_snapshot_save(ca_snapshot snapshot, const char *path, ca_error *error);

#endif
