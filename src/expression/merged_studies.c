/*
 * Finds a study inside a file that merges several by an outer join and does not say which cell is
 * whose: a run of cells that lacks genes which most other cells have. docs/methods.md has the test.
 */
#include "expression/measured_genes.h"

#include <stdbool.h>

enum { MOST_CELLS = 32 * CA_PRESENCE_WORDS };

/* Both in a run and outside it. Fewer cells may miss anything. */
enum { FEWEST_CELLS = 10 };

/* A run is tested once it is the longest gap of this many genes, and must have as many itself. */
enum { FEWEST_GENES = 5 };

/*
 * As for a batch, padding leaves no traces. A run is chosen for what it lacks, and files are often
 * sorted by type, so it needs more evidence than a batch does.
 */
enum { TRACE_CELLS = 3, ABSENT_FOR_A_TRACE = 8, PRIOR_TRACES = 3 };
static const double LEAST_ABSENT = 0.1; /* of the genes that most other cells have */

static bool has(const ca_presence *gene, int32_t cell) {
    return gene->words[cell / 32] >> cell % 32 & 1;
}

static int32_t count_within(const ca_presence *gene, const ca_presence *cells) {
    int32_t count = 0;
    for (int word = 0; word < CA_PRESENCE_WORDS; word++)
        count += __builtin_popcount(gene->words[word] & cells->words[word]);
    return count;
}

static ca_padded_run longest_gap(const ca_presence *gene, int32_t cells) {
    ca_padded_run longest = {0};
    for (int32_t cell = 0, first = 0; cell < cells; cell++)
        if (has(gene, cell))
            first = cell + 1;
        else if (cell + 1 - first > longest.end - longest.first)
            longest = (ca_padded_run){first, .end = cell + 1};
    return longest;
}

/* The distinct cells in a run, and outside it. A copy of a cell tells nothing more. */
static void split_cells(const int32_t *hashes, int32_t cells, ca_padded_run run,
                        ca_presence *inside, ca_presence *outside) {
    for (int32_t cell = 0; cell < cells; cell++) {
        int32_t original = 0;
        while (hashes[original] != hashes[cell])
            original++;
        ca_presence *side = cell >= run.first && cell < run.end ? inside : outside;
        side->words[cell / 32] |= (uint32_t)(original == cell) << cell % 32;
    }
}

static ca_padded_run test_run(const ca_presence *genes, int64_t count, const int32_t *hashes,
                              int32_t cells, ca_padded_run run) {
    ca_presence inside = {0}, outside = {0};
    int64_t common = 0, absent = 0, traces = PRIOR_TRACES, present = 0;
    split_cells(hashes, cells, run, &inside, &outside);
    const int32_t length = count_within(&inside, &inside),
                  others = count_within(&outside, &outside);
    if (length < FEWEST_CELLS || others < FEWEST_CELLS)
        return run;
    for (const ca_presence *gene = genes; gene < genes + count; gene++) {
        const int32_t within = count_within(gene, &inside);
        present += 2 * within >= length;
        if (2 * count_within(gene, &outside) < others)
            continue;
        common++;
        absent += within == 0;
        traces += within > 0 && within <= TRACE_CELLS;
    }
    if (present >= FEWEST_GENES && absent > ABSENT_FOR_A_TRACE * traces &&
        (double)absent >= LEAST_ABSENT * (double)common)
        run.absent = absent;
    return run;
}

ca_padded_run ca_find_padded_run(const ca_presence *genes, int64_t count, const int32_t *hashes,
                                 int32_t cells) {
    uint8_t votes[MOST_CELLS][MOST_CELLS + 1] = {0};
    ca_padded_run worst = {0};
    for (const ca_presence *gene = genes; gene < genes + count; gene++) {
        const int32_t seen = count_within(gene, gene);
        if (2 * seen < FEWEST_CELLS || cells - seen < FEWEST_CELLS)
            continue;
        ca_padded_run run = longest_gap(gene, cells);
        const int32_t length = run.end - run.first, others = cells - length;
        uint8_t *own = &votes[run.first][run.end];
        if (length < FEWEST_CELLS || others < FEWEST_CELLS || 2 * seen < others ||
            *own == FEWEST_GENES || ++*own < FEWEST_GENES)
            continue;
        run = test_run(genes, count, hashes, cells, run);
        worst = run.absent > worst.absent ? run : worst;
    }
    return worst;
}
