/* A folder output's format version and list of files, which its run.json holds. */
#ifndef CA_OUTPUT_RUN_JSON_H
#define CA_OUTPUT_RUN_JSON_H

#include "comm/comm.h"

#include <jansson.h>

#define CA_RECORD "run.json"

/* Raise it when an older cellarbor would misread a folder. */
enum { CA_FOLDER_VERSION = 1 };

/* Collective. Adds the size and checksum of each of a folder's files to rank 0's record. */
CA_CHECKED ca_status ca_run_json_add_files(ca_comm *comm, const char *folder, json_t *record);

/* Adds the version and a checksum of itself to a record, and writes it to the folder. */
CA_CHECKED ca_status ca_run_json_write(const char *folder, json_t *record, ca_error *error);

/*
 * Collective. Checks that a folder holds a whole result that this version can read: every file that
 * run.json lists is there and, tree.tsv apart, unchanged. The arena owns the record, run.json's.
 */
CA_CHECKED ca_status ca_run_json_verify(ca_comm *comm, ca_arena *arena, const char *folder,
                                        json_t **record);

/* A folder's run.json, unchecked, or NULL if it has none of ours. The caller owns it. */
json_t *ca_run_json_read(const char *folder);

/* What such a record, which may be NULL, says of a file; or NULL. */
const json_t *ca_run_json_entry(const json_t *record, const char *name);

/* The entries, by name, of the files that a folder's run.json lists, if any. The caller owns it. */
json_t *ca_run_json_files(const char *folder);

/* Whether a file is still as its entry describes it. */
bool ca_run_json_matches(const char *path, const json_t *entry);

#endif
