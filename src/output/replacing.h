/*
 * What an output may replace: an earlier result of the same command, and no file that is an input
 * or that no run wrote. Nothing here is collective.
 */
#ifndef CA_OUTPUT_REPLACING_H
#define CA_OUTPUT_REPLACING_H

#include "output/output.h"

CA_CHECKED ca_status ca_replacing_check(const ca_output_settings *output, ca_error *error);

/* For a file that the run is to put in a folder. */
CA_CHECKED ca_status ca_replacing_check_member(const ca_output_settings *output, const char *name,
                                               ca_error *error);

/*
 * Checks every file of the draft. Lists the files of the earlier result that are `stale`, and
 * those that were `edited` and are in the draft's way, each followed by a free name for it.
 */
CA_CHECKED ca_status ca_replacing_plan(const ca_context *context, const ca_output_settings *output,
                                       const char *draft, GPtrArray *stale, GPtrArray *edited);

#endif
