/*
 * What an output may replace: an earlier result of the same command, and no file that is an input
 * or that no run wrote. Nothing here is collective.
 */
#ifndef CA_OUTPUT_REPLACING_H
#define CA_OUTPUT_REPLACING_H

#include "runtime/command.h"

/* An output that is no folder is a model. */
CA_CHECKED ca_status ca_replacing_check(const ca_run *run, const ca_output_settings *output,
                                        bool is_folder);

/* For a file that the run is to put in a folder. */
CA_CHECKED ca_status ca_replacing_check_member(const ca_run *run, const char *folder,
                                               const char *name);

/*
 * Checks every file of the draft. Lists the files of the earlier result that are `stale`, and
 * those that were `edited` and are in the draft's way, each followed by a free name for it.
 */
CA_CHECKED ca_status ca_replacing_plan(const ca_run *run, const char *folder, const char *draft,
                                       GPtrArray *stale, GPtrArray *edited);

#endif
