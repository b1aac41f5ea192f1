/* --dry-run: a command goes as far as it can without reading a matrix, and estimates its memory. */
#ifndef CA_COMMANDS_COMMON_DRY_RUN_H
#define CA_COMMANDS_COMMON_DRY_RUN_H

#include "commands/common/command.h"
#include "commands/common/memory_model.h"

/* Makes the estimate the run's result. The command then returns, and so leaves no output. */
CA_CHECKED ca_status ca_run_estimate(ca_run *run, const ca_dataset *dataset,
                                     const ca_planned_stages *stages);

/* The same for a fit that then labels a query. */
CA_CHECKED ca_status ca_run_estimate_test(ca_run *run, const ca_dataset *reference,
                                          const ca_planned_stages *stages, const ca_dataset *query,
                                          const ca_planned_stages *on_query);

#endif
