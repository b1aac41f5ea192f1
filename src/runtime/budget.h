/* How much of a matrix a rank may keep in memory. */
#ifndef CA_RUNTIME_BUDGET_H
#define CA_RUNTIME_BUDGET_H

#include "base/sizes.h"

/*
 * In bytes. `asked` is in GiB, and 0 takes half of what each rank on the node can have of the
 * machine's memory or of its control group's, up to 2 GiB.
 */
int64_t ca_matrix_budget(double asked, int local_ranks);

#endif
