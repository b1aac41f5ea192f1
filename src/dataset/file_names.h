/* What a report calls the input files, since it names no folder. Nothing here is collective. */
#ifndef CA_DATASET_FILE_NAMES_H
#define CA_DATASET_FILE_NAMES_H

#include "runtime/command.h"

/* In a graft's record: the path and cells of each file that its atlas was made of. */
#define CA_EARLIER_FILES "earlier_files"

/* Paths, and the name of each: its last part or, of several alike, "a.h5ad (file 2, 700 cells)". */
typedef struct {
    ca_dictionary *paths;
    ca_names names;
} ca_file_names;

/* Of the files in the run's record. */
CA_CHECKED ca_status ca_file_names_find(const ca_run *run, ca_file_names *files);

/* Any other text stays as it is. */
const char *ca_file_name_of(const ca_file_names *files, const char *path);
const char *ca_file_path_of(const ca_file_names *files, const char *name);

#endif
