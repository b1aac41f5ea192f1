/* Trains the heads and the votes of a swarm whose members are fitted. */
#ifndef CA_METHODS_SCSORTERDL_HEADS_H
#define CA_METHODS_SCSORTERDL_HEADS_H

#include "methods/scsorterdl/cells.h"
#include "methods/scsorterdl/voter.h"
#include "nn/training.h"

typedef struct {
    int64_t trained, held_out; /* cells */
    double accuracy;           /* on the held-out cells; NaN without any */
    ca_history history;
} ca_heads_summary;

/* Changes the voter's parameters. `alpha` weighs the members' own losses. */
CA_CHECKED ca_status ca_heads_train(const ca_context *context, ca_arena *arena,
                                    const ca_reference *reference, const ca_roles *roles,
                                    const ca_training_settings *settings, double alpha,
                                    const ca_voter *voter, ca_heads_summary *summary);

#endif
