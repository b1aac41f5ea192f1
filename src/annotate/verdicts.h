/* Why cells are unknown, and whether the model fits each batch. Nothing here is collective. */
#ifndef CA_ANNOTATE_VERDICTS_H
#define CA_ANNOTATE_VERDICTS_H

#include "dataset/dataset.h"
#include "runtime/command.h"

typedef enum {
    CA_LABELLED = -1,
    CA_NEW_TYPE,
    CA_UNSURE,
    CA_DOUBLET,
    CA_EMPTY,
    CA_EXCLUDED,
    CA_REASONS
} ca_reason;

extern const ca_names ca_reason_names;

/* Empty droplets and excluded cells are in no count or share of cells. */
static inline bool ca_is_counted(int32_t reason) {
    return reason < CA_EMPTY;
}

/*
 * Prints each batch's verdict with the shares behind it, and records them. So for the
 * samples, unless they are all zeros. `is_unchecked` is as a labelling's.
 */
CA_CHECKED ca_status ca_give_verdicts(ca_run *run, const ca_dataset *dataset, ca_groups samples,
                                      const int32_t *reasons, const int32_t *is_unchecked);

/* The shares of all counted cells that are labelled, new, unsure and doublets. The caller owns it.
 */
json_t *ca_reason_shares(const int32_t *reasons, int64_t cells);

/* Appends such shares: ": 90% labelled, 10% new, ...". */
void ca_shares_print(json_t *shares, GString *text);

#endif
