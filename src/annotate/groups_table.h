/* The groups of new cells, as a table. Nothing here is collective. */
#ifndef CA_ANNOTATE_GROUPS_TABLE_H
#define CA_ANNOTATE_GROUPS_TABLE_H

#include "annotate/labelling.h"

/* new1, new2, ... */
CA_CHECKED ca_status ca_group_names(ca_arena *arena, const ca_new_types *groups, ca_names *names);

/* Writes groups.tsv. */
CA_CHECKED ca_status ca_output_groups(ca_run *run, ca_output *output, const ca_dataset *dataset,
                                      const ca_groups *samples, const ca_model *model,
                                      const ca_labelling *labelling);

#endif
