#include "dataset/dataset.h"

#include "base/random.h"
#include "device/csr.h"
#include "preprocess/value_kinds.h"

#include <math.h>

enum { ROWS = 16, FEW_PLACES = 6, MANY_PLACES = 48 };

typedef struct {
    bool *is_other;
    int64_t row; /* the next to come */
    ca_status (*take)(void *state, int64_t first, ca_csr genes);
    void *state;
} sampler;

static ca_status take_genes(void *taker, ca_csr block, ca_arena *memory) {
    sampler *self = taker;
    int64_t *lengths;
    CA_NEW(memory, lengths, block.rows);
    for (int64_t row = 0; row < block.rows; row++)
        for (int64_t at = block.offsets[row]; at < block.offsets[row + 1]; at++) {
            const int64_t to = block.offsets[row] + lengths[row];
            block.values[to] = block.values[at];
            block.columns[to] = block.columns[at];
            lengths[row] += !self->is_other[block.columns[at]];
        }
    ca_rows_shorten(&block, lengths);
    self->row += block.rows;
    return self->take(self->state, self->row - block.rows, block);
}

/* Reads evenly spaced stretches of these cells or, where each would cost a whole pass, one. */
static ca_status read_stretches(const ca_layer *layer, ca_share cells, int64_t places, sampler self,
                                ca_error *error) {
    CA_ARENA(scratch, error);
    CA_TRY(ca_find_other_features(&scratch, &layer->genes, &self.is_other));
    const int64_t rows = ca_min(cells.count, places * ROWS);
    places = layer->seeks_rows && rows < cells.count ? places : 1;
    for (int64_t place = 0; place < places; place++) {
        self.row = cells.first + (cells.count - rows / places) * place / ca_max(1, places - 1);
        const ca_row_request request = {self.row, rows / places, .take = take_genes,
                                        .taker = &self};
        CA_TRY(layer->read(layer, &request));
    }
    return CA_OK;
}

typedef struct {
    ca_device *device;
    ca_value_probe *probe;
    double facts[FEW_PLACES * ROWS * CA_ROW_FACTS];
    int64_t rows;
} profiler;

static ca_status profile(void *state, int64_t first, ca_csr genes) {
    profiler *self = state;
    CA_ARENA(scratch, self->device->error);
    for (int64_t row = 0; row < genes.rows; row++)
        for (int64_t at = genes.offsets[row]; at < genes.offsets[row + 1]; at++)
            self->probe->pattern += ca_random(first + row, genes.columns[at]);
    ca_csr x;
    ca_matrix64 facts;
    CA_TRY(ca_csr_upload(self->device, &scratch, genes, &x));
    CA_TRY(ca_matrix64_new(self->device, &scratch, x.rows, CA_ROW_FACTS, NULL, &facts));
    CA_TRY(ca_sparse_profile(self->device, x, x.cols, facts));
    self->rows += x.rows;
    return CA_GET(self->device, self->facts + (self->rows - x.rows) * CA_ROW_FACTS, facts,
                  x.rows * CA_ROW_FACTS);
}

ca_status ca_probe_values(ca_device *device, const ca_layer *layer, int64_t cells,
                          ca_value_probe *probe) {
    profiler self = {device, .probe = probe};
    *probe = (ca_value_probe){0};
    CA_TRY(read_stretches(layer, (ca_share){.count = cells}, FEW_PLACES,
                          (sampler){.take = profile, .state = &self}, device->error));
    for (int64_t row = 0; row < self.rows; row++)
        probe->has_only_counts |= self.facts[row * CA_ROW_FACTS + CA_ROW_GREATEST] > 1;
    for (int64_t row = 0; row < self.rows; row += ROWS) {
        const int64_t first = ca_max(0, ca_min(row, self.rows - ROWS));
        const ca_detected_kind found =
            ca_values_detect_alone(self.facts + first * CA_ROW_FACTS, ca_min(ROWS, self.rows));
        probe->has_negative |= found.kind == CA_VALUES_SCALED;
        probe->has_guess |= found.is_guess;
        probe->has_logarithms |= ca_value_kind_factor(found.kind) != 0;
        probe->has_only_counts &= found.kind == CA_VALUES_COUNTS;
    }
    return CA_OK;
}

typedef struct {
    const bool *is_marked;
    ca_gene_summary *genes;
    int64_t cells;
} summer;

static ca_status sum_genes(void *state, int64_t first, ca_csr genes) {
    summer *self = state;
    for (int64_t row = 0; row < genes.rows; row++) {
        if (!self->is_marked[first + row] || genes.offsets[row] == genes.offsets[row + 1])
            continue;
        self->cells++;
        for (int64_t at = genes.offsets[row]; at < genes.offsets[row + 1]; at++) {
            ca_gene_summary *sums = &self->genes[genes.columns[at]];
            const double value = genes.values[at];
            *sums = (ca_gene_summary){sums->seen + 1, sums->sum + value,
                                      sums->squares + value * value, fmax(sums->greatest, value)};
        }
    }
    return CA_OK;
}

ca_status ca_probe_scaling(const ca_layer *layer, const bool *is_marked, int64_t cells,
                           ca_error *error, bool *is_scaled) {
    CA_ARENA(scratch, error);
    int64_t first = 0, end = cells, marked = 0;
    for (int64_t cell = 0; cell < cells; cell++) {
        first = marked ? first : cell;
        marked += is_marked[cell];
        end = is_marked[cell] ? cell + 1 : end;
    }
    *is_scaled = false;
    if (!marked)
        return CA_OK;
    /* The cells of one batch may lie scattered among the others. */
    const int64_t places = MANY_PLACES * ca_min(ROWS, (end - first) / marked);
    summer self = {.is_marked = is_marked};
    CA_NEW(&scratch, self.genes, layer->genes.rows);
    CA_TRY(read_stretches(layer, (ca_share){first, .count = end - first}, places,
                          (sampler){.take = sum_genes, .state = &self}, error));
    return ca_genes_are_scaled(self.genes, layer->genes.rows, self.cells, error, is_scaled);
}
