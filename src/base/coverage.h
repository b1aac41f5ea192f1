/* Which genes each cell was measured on. A gene that a cell's set lacks is unknown, not zero. */
#ifndef CA_BASE_COVERAGE_H
#define CA_BASE_COVERAGE_H

#include "base/arena.h"

/* Every rank has all of it. All zeros stands for cells that were measured on every gene. */
typedef struct {
    int64_t genes, sets;
    bool *measured;  /* sets by genes; no two sets are the same */
    int32_t *set_of; /* for every cell of every rank */
} ca_coverage;

static inline bool *ca_gene_set(const ca_coverage *coverage, int64_t set) {
    return coverage->measured + set * coverage->genes;
}

int64_t ca_count_genes(const bool *has, int64_t genes);
int64_t ca_count_shared_genes(const bool *one, const bool *other, int64_t genes);

/* Leaves `has` with the genes that the other has too. */
void ca_intersect_genes(bool *has, const bool *other, int64_t genes);

/* Whether every set has every gene. */
bool ca_coverage_is_whole(const ca_coverage *coverage);

/* In place, makes one of the sets that are the same, and drops those that no cell has. */
CA_CHECKED ca_status ca_coverage_tidy(ca_coverage *coverage, int64_t cells, ca_error *error);

/* The same cells' coverage of the genes listed. `from` may be `selected`. */
CA_CHECKED ca_status ca_coverage_select(ca_arena *arena, const ca_coverage *from, int64_t cells,
                                        const int32_t *columns, int64_t count,
                                        ca_coverage *selected);

/* Copies the groups of a set's cells, with -1 for the others. Returns whether any is in a group. */
bool ca_groups_in_set(const ca_coverage *coverage, int64_t set, const int32_t *group_of,
                      int64_t cells, int32_t *in_set);

/* Groups by genes: how many of a group's cells measured the gene. Negative groups are left out. */
CA_CHECKED ca_status ca_coverage_count(ca_arena *arena, const ca_coverage *coverage,
                                       const int32_t *group_of, int64_t cells, int64_t groups,
                                       double **counts);

#endif
