/* What a graft takes over from `record`, the run.json of its atlas. */
#ifndef CA_ATLAS_INHERIT_H
#define CA_ATLAS_INHERIT_H

#include "runtime/command.h"

/*
 * In an atlas of one lineage, other types have no counterparts, and would be matched with the
 * nearest that they find. So this fails unless the graft's own --where chooses a lineage, or the
 * user says that it `is_same`. The lineage is handed on from graft to graft.
 */
CA_CHECKED ca_status ca_inherit_lineage(ca_run *run, const json_t *record, bool is_same);

/*
 * Makes the atlas's options the run's defaults; the values of one that repeats add up. A value
 * stays behind if the new files lack its column, or the graft has a condition of its own on that.
 */
CA_CHECKED ca_status ca_inherit_options(ca_run *run, const json_t *record);

#endif
