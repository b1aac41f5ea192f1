/* Finds the batches that have zeros for genes that they never measured, as after an outer join. */
#include "expression/measured_genes.h"

#include "base/order.h"
#include "base/random.h"
#include "dataset/dataset.h"
#include "expression/genes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* So few that a count fits in a signed byte, and that tallying costs next to nothing. */
enum { TALLIED_CELLS = 127 };

/* A batch with fewer cells, or fewer genes in more than TRACE_CELLS, may miss anything. */
enum { FEWEST_CELLS = 8, FEWEST_SEEN = 5 };

/*
 * A gene that is off still leaves a trace now and then, from ambient RNA, doublets and leaky
 * promoters. So where biology silences common genes, about as many are in a trace of cells as in
 * none. Padding leaves no trace.
 */
enum { TRACE_CELLS = 3, ABSENT_FOR_A_TRACE = 4, PRIOR_TRACES = 3 };
static const double LEAST_ABSENT = 0.03; /* of the common genes */

/* Two batches are padded alike if neither has more than this of the common genes the other lacks.
 */
static const double MOST_DISAGREEING = 0.05;

/* A class of genes was removed if a file lists this many, and a batch has under a tenth of them. */
enum { FEWEST_OF_CLASS = 10 };

enum { MOST_NOTES = 8 };

/* More files than this are samples, not merged studies, and are not searched for any. */
enum { MOST_MERGED_FILES = 64 };

/* What the tally shows of one batch in one file. */
typedef struct {
    ca_file_batch of;
    int32_t chosen;  /* cells to tally */
    int64_t seen;    /* genes in more than a trace of its tallied cells */
    int32_t *absent; /* the common genes that it lacks, if it is padded */
    int64_t absent_count, common;
    bool is_trimmed;       /* it lacks only those, which are whole classes */
    ca_presence *presence; /* by the file's columns, if no column says which cell is whose */
    int32_t *hashes;       /* with that, of each tallied cell */
    int32_t family;        /* of the batches that are padded alike, or -1 */
} cell_group;

struct ca_gene_tally {
    ca_arena *arena;
    const ca_dataset *dataset;
    const ca_gene_map *maps;
    const float *shares;
    int64_t genes, stride, count;
    uint8_t *class_of; /* by gene */
    cell_group *groups;
    int32_t *group_of; /* for every cell */
    uint8_t *place_of; /* likewise: from 1 among its group's tallied cells, or 0 */
    uint8_t *counts;   /* a row of `stride` for each group */
    int32_t *cells;    /* each group's that were tallied, and have counts */
};

static ca_status find_groups(ca_gene_tally *self) {
    ca_file_batches found;
    CA_TRY(ca_file_batches_find(self->arena, self->dataset, &found));
    self->group_of = found.number_of;
    CA_NEW_UNSET(self->arena, self->groups, self->count = found.count);
    for (int64_t at = 0; at < found.count; at++) {
        const ca_study_file *file = found.items[at].file;
        self->groups[at] = (cell_group){found.items[at], .family = -1};
        if (!file->input.batch_key && self->dataset->file_count <= MOST_MERGED_FILES) {
            CA_NEW(self->arena, self->groups[at].presence, file->layer.genes.rows);
            CA_NEW(self->arena, self->groups[at].hashes, TALLIED_CELLS);
        }
    }
    return CA_OK;
}

/* At even steps, as files are often sorted by type. */
static ca_status choose_cells(ca_gene_tally *self) {
    CA_ARENA(scratch, self->arena->error);
    int64_t *passed;
    CA_NEW(&scratch, passed, self->count);
    CA_NEW(self->arena, self->place_of, self->dataset->cells.total);
    for (int64_t cell = 0; cell < self->dataset->cells.total; cell++) {
        if (ca_is_excluded(self->dataset, cell))
            continue;
        const int32_t group = self->group_of[cell];
        const int64_t step = passed[group]++ * TALLIED_CELLS;
        if (step % self->groups[group].of.included < TALLIED_CELLS)
            self->place_of[cell] = (uint8_t)++self->groups[group].chosen;
    }
    return CA_OK;
}

ca_status ca_gene_tally_new(ca_arena *arena, const ca_dataset *dataset, const ca_gene_map *maps,
                            ca_names symbols, const float *shares, ca_gene_tally **tally) {
    const int64_t genes = symbols.count;
    ca_gene_tally *self;
    *tally = NULL;
    CA_NEW(arena, self, 1);
    *self = (ca_gene_tally){arena, dataset, maps, shares, genes, .stride = 4 * ca_div_up(genes, 4)};
    CA_TRY(find_groups(self));
    if (self->count < 2 && !shares && !self->groups->presence)
        return CA_OK;
    CA_TRY(choose_cells(self));
    CA_NEW(arena, self->counts, self->count * self->stride);
    CA_NEW(arena, self->cells, self->count);
    CA_NEW_UNSET(arena, self->class_of, genes);
    for (int64_t gene = 0; gene < genes; gene++)
        self->class_of[gene] = (uint8_t)ca_gene_class_of(symbols.items[gene]);
    *tally = self;
    return CA_OK;
}

/* Counts stop at `most`, which keeps a file's repeats of a gene from overflowing them. */
static void count_row(const int32_t *gene_of, ca_csr block, int64_t row, int32_t most,
                      uint8_t *counts) {
    for (int64_t at = block.offsets[row]; at < block.offsets[row + 1]; at++) {
        const int32_t gene = gene_of[block.columns[at]];
        if (gene >= 0)
            counts[gene] = (uint8_t)(counts[gene] + (counts[gene] < most));
    }
}

static int32_t hash_row(ca_csr block, int64_t row) {
    uint64_t sum = 0;
    for (int64_t at = block.offsets[row]; at < block.offsets[row + 1]; at++) {
        uint32_t bits;
        memcpy(&bits, &block.values[at], sizeof bits);
        sum += ca_random(bits, (uint64_t)block.columns[at]);
    }
    return (int32_t)(sum >> 33);
}

void ca_gene_tally_add(ca_gene_tally *tally, const ca_study_file *file, int64_t first,
                       ca_csr block) {
    const int32_t *gene_of = tally->maps[file - tally->dataset->files].gene_of;
    for (int64_t row = 0; row < block.rows; row++) {
        const int32_t group = tally->group_of[first + row];
        const int32_t bit = tally->place_of[first + row] - 1;
        ca_presence *presence = tally->groups[group].presence;
        if (bit < 0 || block.offsets[row + 1] == block.offsets[row])
            continue;
        count_row(gene_of, block, row, ++tally->cells[group],
                  tally->counts + group * tally->stride);
        for (int64_t at = block.offsets[row]; presence && at < block.offsets[row + 1]; at++)
            presence[block.columns[at]].words[bit / 32] |= 1U << bit % 32;
        if (presence)
            tally->groups[group].hashes[bit] = hash_row(block, row);
    }
}

static const uint8_t *counts_of(const ca_gene_tally *self, const cell_group *group) {
    return self->counts + (group - self->groups) * self->stride;
}

/* A batch's say in which genes are common. Any number of panels are outweighed by a whole study. */
static double weight_of(const ca_gene_tally *self, const cell_group *group) {
    return pow((double)group->seen, 4) / fmax(1, self->cells[group - self->groups]);
}

/* Negated, so that the commonest genes come first; 0 for one that the batch's file lacks anyway. */
static void find_commonness(const ca_gene_tally *self, const cell_group *group,
                            const bool *is_listed, const double *pooled, double *keys) {
    const uint8_t *counts = counts_of(self, group);
    const double weight = weight_of(self, group);
    for (int64_t gene = 0; gene < self->genes; gene++) {
        const double others =
            self->shares ? self->shares[gene] : pooled[gene] - weight * counts[gene];
        keys[gene] =
            is_listed[gene] && (self->shares || others > 1e-12 * pooled[gene]) ? -others : 0;
    }
}

/* No tissue lacks ribosomes or mitochondria, so they need no more evidence. */
static ca_status test_classes(const ca_gene_tally *self, cell_group *group, const double *keys) {
    const uint8_t *counts = counts_of(self, group);
    int64_t listed[CA_GENE_CLASSES] = {0}, present[CA_GENE_CLASSES] = {0}, absent = 0;
    bool is_removed[CA_GENE_CLASSES] = {0};
    for (int64_t gene = 0; gene < self->genes; gene++) {
        listed[self->class_of[gene]] += keys[gene] < 0;
        present[self->class_of[gene]] += keys[gene] < 0 && counts[gene];
    }
    for (int class = CA_ORDINARY_GENE + 1; class < CA_GENE_CLASSES; class ++) {
        is_removed[class] = listed[class] >= FEWEST_OF_CLASS && 10 * present[class] < listed[class];
        absent += is_removed[class] ? listed[class] : 0;
    }
    group->is_trimmed = absent;
    if (absent)
        CA_NEW_UNSET(self->arena, group->absent, absent);
    for (int32_t gene = 0; absent && gene < self->genes; gene++)
        if (is_removed[self->class_of[gene]] && keys[gene] < 0 && !counts[gene])
            group->absent[group->absent_count++] = gene;
    return CA_OK;
}

/* A batch that sees some number of genes well should see the commonest half as many. */
static ca_status test_group(const ca_gene_tally *self, cell_group *group, const bool *is_listed,
                            const double *pooled) {
    CA_ARENA(scratch, self->arena->error);
    const uint8_t *counts = counts_of(self, group);
    const int64_t most =
        ca_max(group->seen / 2, ca_min(100, ca_count_genes(is_listed, self->genes) / 10));
    double *keys;
    int64_t *order, absent = 0, traces = PRIOR_TRACES;
    CA_NEW_UNSET(&scratch, keys, self->genes);
    CA_NEW_UNSET(&scratch, order, self->genes);
    find_commonness(self, group, is_listed, pooled, keys);
    ca_choose_least(keys, self->genes, most, order);
    for (int64_t at = 0; at < most; at++) {
        const int64_t gene = order[at];
        if (!(keys[gene] < 0))
            continue;
        group->common++;
        traces += counts[gene] && counts[gene] <= TRACE_CELLS;
        if (!counts[gene])
            order[absent++] = gene;
    }
    if (absent <= ABSENT_FOR_A_TRACE * traces ||
        (double)absent < LEAST_ABSENT * (double)group->common)
        return test_classes(self, group, keys);
    CA_NEW_UNSET(self->arena, group->absent, group->absent_count = absent);
    for (int64_t at = 0; at < absent; at++)
        group->absent[at] = (int32_t)order[at];
    return CA_OK;
}

static ca_status test_groups(ca_gene_tally *self, const ca_coverage *listed) {
    CA_ARENA(scratch, self->arena->error);
    cell_group *end = self->groups + self->count;
    double *pooled;
    CA_NEW(&scratch, pooled, self->genes);
    for (cell_group *group = self->groups; group < end; group++) {
        const uint8_t *counts = counts_of(self, group);
        for (int64_t gene = 0; gene < self->genes; gene++)
            group->seen += counts[gene] > TRACE_CELLS;
        const double weight = weight_of(self, group);
        for (int64_t gene = 0; !self->shares && gene < self->genes; gene++)
            pooled[gene] += weight * counts[gene];
    }
    for (cell_group *group = self->groups; group < end; group++)
        if (self->cells[group - self->groups] >= FEWEST_CELLS && group->seen >= FEWEST_SEEN)
            CA_TRY(test_group(self, group,
                              ca_gene_set(listed, listed->set_of[group->of.first_cell]), pooled));
    return CA_OK;
}

static bool lacks_the_same(const ca_gene_tally *self, const cell_group *padded,
                           const cell_group *other) {
    int64_t present = 0;
    for (int64_t at = 0; at < padded->absent_count; at++)
        present += counts_of(self, other)[padded->absent[at]] > 0;
    return (double)present <= MOST_DISAGREEING * (double)padded->absent_count;
}

/*
 * The donors of one study lack the same genes, and a rare marker that one of them has was measured
 * in all. A batch too small to show that it is padded follows one whose gaps it has in full.
 */
static int64_t find_families(const ca_gene_tally *self, const cell_group **heads) {
    int32_t families = 0;
    for (int pass = 0; pass < 2; pass++)
        for (cell_group *group = self->groups; group < self->groups + self->count; group++) {
            if (pass ? group->absent || !self->cells[group - self->groups] : !group->absent)
                continue;
            for (int32_t at = 0; at < families && group->family < 0; at++)
                if (heads[at]->of.file == group->of.file &&
                    lacks_the_same(self, heads[at], group) &&
                    lacks_the_same(self, group, heads[at]) &&
                    (!pass || group->seen <= heads[at]->seen))
                    group->family = at;
            if (group->family < 0 && !pass)
                heads[group->family = families++] = group;
        }
    return families;
}

typedef struct {
    const ca_gene_tally *tally;
    const int32_t *gene_of;
    int64_t next;  /* cell */
    uint8_t *seen; /* a row for each family */
} scan;

static ca_status scan_block(void *taker, ca_csr block, ca_arena *memory) {
    (void)memory;
    scan *self = taker;
    const ca_gene_tally *tally = self->tally;
    for (int64_t row = 0; row < block.rows; row++, self->next++) {
        const int32_t family = tally->groups[tally->group_of[self->next]].family;
        if (family >= 0 && !ca_is_excluded(tally->dataset, self->next))
            count_row(self->gene_of, block, row, 1, self->seen + family * tally->stride);
    }
    return CA_OK;
}

/* A padded family measured the genes that any of its cells has. */
static ca_status scan_families(const ca_context *context, const ca_gene_tally *self,
                               const cell_group **heads, int64_t families, bool *measured) {
    CA_ARENA(scratch, context->error);
    scan state = {.tally = self};
    int32_t *words;
    CA_NEW(&scratch, state.seen, families * self->stride);
    for (int64_t at = 0; at < families; at++) {
        const ca_study_file *file = heads[at]->of.file;
        const ca_share part = ca_study_part(file, self->dataset->cells);
        if (!part.count || (at && heads[at - 1]->of.file == file))
            continue;
        state.gene_of = self->maps[file - self->dataset->files].gene_of;
        state.next = file->first + part.first;
        const ca_row_request request = {part.first, part.count, .take = scan_block, .taker = &state,
                                        .room = ca_max(1, context->device->host_room)};
        CA_TRY(file->layer.read(&file->layer, &request));
    }
    CA_NEW_UNSET(&scratch, words, families * self->genes);
    for (int64_t at = 0; at < families * self->genes; at++)
        words[at] = state.seen[at / self->genes * self->stride + at % self->genes];
    CA_TRY(ca_comm_all(context->comm, CA_MAX, words, families * self->genes));
    for (int64_t at = 0; at < families * self->genes; at++)
        measured[at] = words[at];
    return CA_OK;
}

/* A family that lost only whole classes measured all its other genes, even those that it lacks. */
static ca_status keep_others(const cell_group *head, const ca_coverage *listed, bool *measured,
                             ca_error *error) {
    CA_ARENA(scratch, error);
    const bool *is_listed = ca_gene_set(listed, listed->set_of[head->of.first_cell]);
    bool *is_removed;
    CA_NEW(&scratch, is_removed, listed->genes);
    for (int64_t at = 0; at < head->absent_count; at++)
        is_removed[head->absent[at]] = true;
    for (int64_t gene = 0; gene < listed->genes; gene++)
        measured[gene] |= is_listed[gene] && !is_removed[gene];
    return CA_OK;
}

static ca_status list_padded(const ca_context *context, ca_arena *arena, const ca_gene_tally *self,
                             const ca_coverage *listed, const bool *measured,
                             ca_padded_batches *padded) {
    CA_NEW(arena, padded->items, self->count);
    for (const cell_group *group = self->groups; group < self->groups + self->count; group++) {
        if (group->family < 0)
            continue;
        const char *batch =
            group->of.batch < 0 ? NULL : self->dataset->batches.items[group->of.batch];
        const int64_t kept = ca_count_genes(measured + group->family * self->genes, self->genes);
        const int64_t all =
            ca_count_genes(ca_gene_set(listed, listed->set_of[group->of.first_cell]), self->genes);
        g_autofree char *name = batch && group->of.cells < group->of.file->cells
                                    ? g_strdup_printf("%s, batch '%s'", group->of.file->path, batch)
                                    : g_strdup(group->of.file->path);
        if (padded->count < MOST_NOTES)
            ca_progress_note(context->progress,
                             "%s: measured only %" PRId64 " of %" PRId64 " genes; the others are "
                             "zero in every cell, common ones too, and count as unmeasured",
                             name, kept, all);
        padded->items[padded->count++] = (ca_padded_batch){group->of.file, batch, kept, all};
    }
    if (padded->count > MOST_NOTES)
        ca_progress_note(context->progress, "%" PRId64 " batches in all are padded with zeros so",
                         padded->count);
    return CA_OK;
}

static ca_status refuse_merged(const ca_context *context, const ca_gene_tally *self,
                               const cell_group *group) {
    const ca_study_file *file = group->of.file;
    const int64_t columns = file->layer.genes.rows;
    /* Each bit is set by one rank, so none carries. */
    CA_TRY(ca_comm_all(context->comm, CA_SUM, (int32_t *)group->presence,
                       columns * CA_PRESENCE_WORDS));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, group->hashes, TALLIED_CELLS));
    const ca_padded_run stretch =
        ca_find_padded_run(group->presence, columns, group->hashes, group->chosen);
    if (!stretch.absent)
        return CA_OK;
    const uint8_t *places = self->place_of + file->first;
    const uint8_t *first = memchr(places, stretch.first + 1, (size_t)file->cells);
    const uint8_t *last = memchr(places, stretch.end, (size_t)file->cells);
    return ca_fail(context->error,
                   "%s: cells from about number %td to %td have only zeros in %" PRId64
                   " genes that most other cells have, as if studies with different genes were "
                   "merged; name the column of studies or samples with --batch-key",
                   file->path, first - places + 1, last - places + 1, stretch.absent);
}

ca_status ca_padding_remove(const ca_context *context, ca_arena *arena, ca_gene_tally *tally,
                            ca_coverage *coverage, ca_padded_batches *padded) {
    CA_ARENA(scratch, context->error);
    *padded = (ca_padded_batches){0};
    if (!tally)
        return CA_OK;
    for (const cell_group *group = tally->groups; group < tally->groups + tally->count; group++)
        if (group->presence)
            CA_TRY(refuse_merged(context, tally, group));
    /* Four counts to a word, as none carries. */
    CA_TRY(ca_comm_all(context->comm, CA_SUM, (int32_t *)tally->counts,
                       tally->count * tally->stride / 4));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, tally->cells, tally->count));
    CA_TRY(test_groups(tally, coverage));
    const cell_group **heads;
    CA_NEW(&scratch, heads, tally->count);
    const int64_t families = find_families(tally, heads), cells = tally->dataset->cells.total;
    if (!families)
        return CA_OK;
    const ca_coverage listed = *coverage;
    coverage->sets += families;
    CA_NEW_UNSET(arena, coverage->measured, coverage->sets * coverage->genes);
    memcpy(coverage->measured, listed.measured, (size_t)(listed.sets * listed.genes));
    CA_TRY(scan_families(context, tally, heads, families, ca_gene_set(coverage, listed.sets)));
    for (int64_t at = 0; at < families; at++)
        if (heads[at]->is_trimmed)
            CA_TRY(keep_others(heads[at], &listed, ca_gene_set(coverage, listed.sets + at),
                               context->error));
    CA_TRY(list_padded(context, arena, tally, &listed, ca_gene_set(coverage, listed.sets), padded));
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t family = tally->groups[tally->group_of[cell]].family;
        coverage->set_of[cell] =
            family < 0 ? coverage->set_of[cell] : (int32_t)listed.sets + family;
    }

    return ca_coverage_tidy(coverage, cells, context->error);
}
