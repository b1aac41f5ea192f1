/* A model of a rank's peak memory. tools/bench scale compares it with measured peaks. */
#include "classify/settings.h"
#include "commands/common/dry_run.h"
#include "device/slabs.h"

#include <math.h>

static const double MIB = 1 << 20;

/* Libraries and buffers; what Open MPI adds; and the memory that the allocator cannot reuse. */
static const double PROGRAM = 55 * MIB, MPI_BUFFERS = 20 * MIB, SLACK = 1.1;

/* Bytes for every cell of every rank: in the tables that all hold, and in rank 0's results. */
static const double FOR_ANY_CELL = 50, FOR_ANY_RESULT = 50, FOR_ANY_RESULT_OF_TREE = 90;

/* Bytes for the name of a cell that a rank writes, while repeats are sought. */
static const double TO_WRITE_A_CELL = 130;

/* Bytes for a rank's own cell: its row's facts, totals and offsets. */
static const double FOR_OWN_CELL = 150;

/* Bytes for a batch, in the record, beside one for each gene in the search for padding. */
static const double FOR_A_BATCH = 8000;

typedef struct {
    const ca_workload *load;
    double ranks, cells, sampled; /* the last two are a rank's */
    double length;                /* non-zeros in a row */
} share;

/* The slabs of some rows with the gaps between them, and the few that are being read or visited. */
static double slabs(const share *own, double bytes_a_row, double rows) {
    const ca_workload *load = own->load;
    const double slab = fmin(load->stored, (double)CA_SLAB_NONZEROS * CA_ENTRY_BYTES);
    return 1.15 * fmin(load->budget, bytes_a_row * rows) + 2 * slab;
}

static double reading(const share *own, double rows) {
    const ca_workload *load = own->load;
    const double held = slabs(own, load->matrix_bytes / load->cells, rows);
    return fmax(held, fmin(load->budget, load->read_at_once / own->ranks) + held / 4);
}

/* Sums and squares by group and gene. */
static double moments(const share *own, double groups) {
    return 16 * groups * own->load->genes;
}

static double dimensions(const ca_workload *load) {
    const ca_embed_settings *embed = load->stages->embed;
    return fmax(load->given_dimensions, embed ? (double)embed->components : 0);
}

static double embedding(const share *own) {
    const ca_workload *load = own->load;
    const ca_embed_settings *embed = load->stages->embed;
    if (load->given_dimensions > 0)
        return 12 * load->given_dimensions * own->cells;
    const double genes = fmin(load->genes, (double)embed->variable_genes);
    const double length = own->length * fmin(1, 1.5 * genes / load->genes);
    const double matrix = slabs(own, CA_ENTRY_BYTES * length, own->cells);
    if (embed->method == CA_INTEGRATE_SCVI)
        return matrix + 6 * length * own->cells + 64 * (double)embed->scvi.shape.units * genes +
               32 * (double)embed->scvi.training.minibatch * genes;
    const double scores = 4 * (double)embed->components * own->cells;
    const double components =
        matrix + 2 * CA_ENTRY_BYTES * length * own->sampled + 12 * genes * genes + scores;
    const double of_batches = (12 * (double)embed->components + 330) * load->batches;
    return fmax(components + 24 * genes * load->batches,
                4 * scores + (double)embed->harmony.clusters * (4 * own->cells + of_batches));
}

/* Rank 0 keeps the pairs of labels that could be related. Among more labels, each has more rivals.
 */
static double label_pairs(const ca_workload *load) {
    const int64_t choices = ca_partners_to_choose(
        load->stages->tree->partners, (int64_t)load->batches, (int64_t)load->annotations);
    const double met = choices ? 2 * (double)choices + 1 : load->batches;
    const double labels = load->annotations / fmax(1, load->batches);
    return load->annotations * met / 2 * fmin(labels, 2 + sqrt(fmin(labels, 3000)) / 2);
}

/* Every rank holds a sample of each label, in several copies. */
static double tree(const share *own) {
    const ca_workload *load = own->load;

    const double points =
        fmin(load->cells, load->annotations * (double)load->stages->tree->group_cells);
    return 4 * dimensions(load) * (3 * own->cells + 6 * points);
}

/* Screened genes are the commoner ones: a cell has up to half of them, unless it has most genes. */
static double screened_length(const share *own, double genes) {
    const double density = own->length / own->load->genes;
    return fmin(own->length, genes * fmax(density, fmin(0.5, 6 * density)));
}

static double fitting(const share *own) {
    const ca_workload *load = own->load;
    const double genes = fmin(load->genes, (double)load->stages->discriminant_genes);
    const double rows =
        fmin(load->sampled, (double)ca_classify_defaults.fitting.sample) / own->ranks;
    const double dealt = CA_ENTRY_BYTES * screened_length(own, genes) * rows;
    const double discriminant = dealt + fmax(dealt, 56 * genes * genes);
    return reading(own, own->sampled) + fmax(2 * moments(own, load->types), discriminant);
}

/* The models of a wave, the sketches that are gathered at once, and the work of fitting one. */
static double adapting(const share *own) {
    const ca_workload *load = own->load;
    const ca_classify_settings *settings = &ca_classify_defaults;
    const double screened = (double)load->stages->reference->screened;
    const double batches = fmax(1, load->batches);
    const double wave = (double)ca_allowed(settings->cohorts.own, (int64_t)load->cells);
    const double most = fmin(load->cells, (double)settings->batches.most_sketch);
    const double each = batches > wave ? most
                                       : fmin(fmin(most, 2 * load->cells / batches),
                                              (double)settings->batches.all_sketches / batches);
    const double room = (double)ca_allowed(settings->batches.gathered, (int64_t)own->cells);
    const double row = CA_ENTRY_BYTES * own->length;
    const double gathered =
        row * fmin(load->cells, fmax(each, fmin(room, each * ceil(batches / own->ranks))));
    const double pools = settings->batches.pools_per_root * sqrt(each);
    const double fit =
        1.3 * row * each + fmax(8 * screened * fmin(screened, 2 * each), 24 * pools * load->genes);
    const double model = 4 * screened * (32 + load->types) +
                         fmin(each, load->cells / batches) * (136 + 8 * load->types);
    return fmin(batches, wave) * model + gathered + fmax(gathered, fit) +
           20 * load->types * load->genes;
}

static double labelling(const share *own) {
    const ca_workload *load = own->load;
    return reading(own, own->cells) + 4 * load->types * own->cells +
           (load->stages->reference->kept ? 0 : adapting(own));
}

/* With the matrix that goes to cells.h5ad: the embedding and its copy, or probabilities. */
static double writing(const share *own) {
    const ca_workload *load = own->load;

    return (load->stages->tree ? FOR_ANY_RESULT_OF_TREE : FOR_ANY_RESULT) * load->cells +
           (TO_WRITE_A_CELL + (load->stages->embed ? 8 * dimensions(load) : 4 * load->types)) *
               own->cells;
}

double ca_peak_bytes(const ca_workload *load, int ranks) {
    const share own = {load, ranks, load->cells / ranks, load->sampled / ranks,
                       load->nonzeros / load->cells};
    const ca_planned_stages *stages = load->stages;
    const double components = stages->embed ? (double)stages->embed->components : 0;
    double most = reading(&own, 0), lasting = 0;
    if (stages->embed) {
        const double groups =
            stages->tree ? load->annotations : fmin(load->batches, CA_MOST_VOTERS);
        lasting = fmin(moments(&own, groups), 16.0 * CA_MOST_LABEL_MEANS);
        most = fmax(reading(&own, own.cells) + lasting, embedding(&own));
    }
    if (stages->tree) {
        const double pairs = stages->tree->method == CA_TREE_SEARCH ? label_pairs(load) : 0;
        const double evidence = sizeof(ca_label_pair) * pairs;
        most = fmax(most - evidence, tree(&own) + (ranks > 1) * evidence);
        lasting += evidence;
    }
    if (stages->discriminant_genes)
        most = fmax(most, fitting(&own) + 8 * (components + load->types) * own.cells);
    else if (stages->reference)
        most = fmax(most, labelling(&own));
    most = fmax(most, writing(&own));
    return PROGRAM + (ranks > 1) * MPI_BUFFERS +
           SLACK * (most + lasting + FOR_ANY_CELL * load->cells + FOR_OWN_CELL * own.cells +
                    (load->genes + FOR_A_BATCH) * load->batches);
}
