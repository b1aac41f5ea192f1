/* An index without repeats, from names that are split between ranks. */
#ifndef CA_OUTPUT_UNIQUE_NAMES_H
#define CA_OUTPUT_UNIQUE_NAMES_H

#include "comm/message.h"

/*
 * Collective; the ranks' names are in rank order. Numbers the repeats of a name as anndata does: A,
 * passing over names that are taken. `unique` may point into `own`.
 */
CA_CHECKED ca_status ca_make_unique(ca_comm *comm, ca_arena *arena, ca_names own, ca_names *unique,
                                    bool *has_repeats);

#endif
