/* A column of the studies that puts their cells in groups, such as donors or clusters. */
#ifndef CA_DATASET_GROUPS_H
#define CA_DATASET_GROUPS_H

#include "dataset/dataset.h"

/* Groups are numbered by their first cells. */
typedef struct {
    ca_names names;
    int32_t *group_of; /* for every cell; -1 where it is missing */
} ca_groups;

typedef enum { CA_ACROSS_FILES, CA_WITHIN_FILES } ca_group_scope;

/* Not collective. Within files, one name in two files is two groups. */
CA_CHECKED ca_status ca_groups_read(ca_run *run, const ca_dataset *dataset, const char *key,
                                    ca_group_scope scope, ca_groups *groups);

#endif
