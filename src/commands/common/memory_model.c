/* Each stage's function gives the most bytes that it holds at once, beside those that outlast it.
 */
#include "commands/common/memory_model.h"

#include "classify/settings.h"
#include "device/slabs.h"

#include <math.h>

static const double MIB = 1 << 20;

/* Libraries and small arrays; a thread's stack and workspace; and what Open MPI adds. */
static const double PROGRAM = 38 * MIB, THREAD = 2 * MIB, MPI_BUFFERS = 16 * MIB;

/* For the error of the sample of rows, and for freed blocks that wait to be reused. */
static const double SLACK = 1.1;

/* Bytes in the tables of cells: of every rank's, and of a rank's own. */
static const double FOR_ANY_CELL = 50, FOR_OWN_CELL = 30;

/* More of them: for the facts of a row that is read, and for a cell's label and its evidence. */
static const double TO_READ_A_CELL = 110, FOR_ANY_LABEL = 60, FOR_OWN_LABEL = 40;

/* And to write: in rank 0's results, and for a cell's name while repeats are sought. */
static const double FOR_ANY_RESULT_OF_TREE = 90, TO_WRITE_A_CELL = 70;

/* Bytes for a batch in the record, and for a file that is open or set aside. */
static const double FOR_A_BATCH = 8000, FOR_A_FILE = 24000;

/* Of stored chunks, while they are inflated. */
static const double CHUNKS = 14 * MIB;

/* How much choosing favours the genes that more cells have: see length_on. */
static const double BY_VARIANCE = 0.2, BY_TYPES = 0.5;

typedef struct {
    const ca_workload *load;
    double ranks, cells, sampled; /* the last two are a rank's */
    double genes, length;         /* of the matrix, and the non-zeros of a row */
    double held;                  /* the bytes of a row, as slabs first hold it */
} share;

/* The sizes of a model. */
typedef struct {
    double types, classes; /* the latter are its discriminant's: the types, or their families */
    double genes;          /* of that discriminant */
    double screened;       /* of all its parts */
    double of_families;    /* the bytes of their means and factors */
    double members, width; /* of a swarm, or 0 */
    double covariances;    /* the numbers in all of those members' */
} model_shape;

/*
 * The non-zeros of a row in so many chosen genes. Which they are is not known yet, so each is taken
 * with a chance that follows that power of the share of cells that have it.
 */
static double length_on(const share *own, double chosen, double power) {
    const ca_workload *load = own->load;
    double length = 0, scale = 1;
    for (int round = 0; round < 40 && chosen > 0; round++) {
        double taken = 0;
        length = 0;
        for (int64_t gene = 0; gene < load->genes; gene++) {
            const double chance = fmin(1, scale * pow(load->detected[gene], power));
            taken += chance;
            length += chance * load->detected[gene];
        }
        if (fabs(taken - chosen) < 0.002 * chosen || taken == 0)
            break;
        scale *= chosen / taken;
    }
    return length;
}

/* The same cells, once their matrix is cut to some genes. That unpacks it. */
static share cut_to(const share *own, double genes, double power) {
    share cut = *own;
    cut.genes = fmin(genes, own->genes);
    cut.length = fmin(own->length, length_on(own, cut.genes, power));
    cut.held = cut.genes < own->genes ? CA_ENTRY_BYTES * cut.length : own->held;
    return cut;
}

static double threads_of(const share *own) {
    return own->load->threads > 0 ? own->load->threads
                                  : fmax(1, floor(own->load->cores / own->ranks));
}

static double rows_of(const share *own, double rows) {
    return CA_ENTRY_BYTES * own->length * rows;
}

static double matrix(const share *own, double rows) {
    return fmin(own->load->budget, own->held * rows);
}

/* The cells of a slab, which ends with the tile that fills it, or with its file. */
static double slab_rows(const share *own) {
    const ca_workload *load = own->load;
    const double row = fmax(1, load->stored / load->cells);
    const double filled = ceil(CA_ENTRY_BYTES * (double)CA_SLAB_NONZEROS / row) + CA_TILE;
    return fmin(fmin(filled, CA_SLAB_ROWS), fmin(own->cells, load->largest_file / row + CA_TILE));
}

static double slab(const share *own) {
    return rows_of(own, slab_rows(own));
}

/* A slab keeps its other rows unless they are most, which near a half differs between slabs. */
static double rows_to_fit(const share *own) {
    const double whole = erfc((0.5 - own->sampled / own->cells) * sqrt(slab_rows(own) / 2)) / 2;
    return own->sampled + whole * (own->cells - own->sampled);
}

/* The slab in hand has been unpacked, or read again. */
static double visiting(const share *own, double rows) {
    return matrix(own, rows) + slab(own);
}

/* A slab is there as it was stored, as it is cut to the kept genes, and packed. */
static double reading(const share *own, double rows) {
    const ca_workload *load = own->load;
    const double stored = load->stored / load->cells * slab_rows(own);
    const double held = matrix(own, rows), cut = stored > 1.01 * slab(own) ? slab(own) : 0;
    const double whole = fmin(load->budget, load->read_at_once / own->ranks);
    const double thinned = rows < own->cells ? own->held * slab_rows(own) : 0;
    return fmax(held, whole + held / 4) + stored + fmax(fmin(CHUNKS, stored), cut + thinned) +
           TO_READ_A_CELL * own->cells;
}

/* Slabs are replaced one by one. */
static double cutting(const share *own, const share *cut, double rows) {
    return fmax(matrix(own, rows), matrix(cut, rows)) + slab(own) + slab(cut);
}

/* Rows on their way between ranks are there twice. */
static double dealing(const share *own, double bytes) {
    return own->ranks > 1 ? 2 * bytes : bytes;
}

/* Sums and squares by group and gene. */
static double moments(const share *own, double groups) {
    return 2 * sizeof(double) * groups * own->genes;
}

static double square(double genes) {
    return sizeof(double) * genes * genes;
}

static double scores(const share *own) {
    const ca_workload *load = own->load;
    const ca_embed_settings *embed = load->stages->embed;
    const double dimensions = embed->given ? load->given_dimensions
                              : embed->method == CA_INTEGRATE_SCVI
                                  ? (double)embed->scvi.shape.latents
                                  : (double)embed->components;
    return sizeof(float) * dimensions * own->cells;
}

/* The sample is copied unless it is all cells. A Gram matrix takes a transposed copy of its rows.
 */
static double components(const share *cut) {
    const ca_workload *load = cut->load;
    const bool is_copied = load->sampled < load->cells || load->left_out > 0;
    const double copy = is_copied ? rows_of(cut, cut->sampled) : 0;
    const double joined = fmin(rows_of(cut, cut->cells), 24 * MIB);
    const double gram = is_copied ? copy : joined + fmax(joined, slab(cut));
    const double check = 5 * (double)load->stages->embed->components + 220;
    const double basis = fmin(cut->genes / 2, 3 * check);
    const double eigen = 2 * check > cut->genes ? 2 * square(cut->genes)
                                                : sizeof(double) * basis * cut->genes +
                                                      square(basis) + 2 * square(check);
    return matrix(cut, cut->cells) + copy +
           fmax(square(cut->genes) + 2 * moments(cut, load->batches) + fmax(gram, eigen),
                scores(cut) + slab(cut));
}

/* The scores, plain and corrected, each in two orders; memberships; and the batches' shifts. */
static double harmony(const share *own) {
    const ca_embed_settings *embed = own->load->stages->embed;
    const double clusters = (double)embed->harmony.clusters;
    return 4 * scores(own) + (sizeof(float) * clusters + 40) * own->cells +
           own->load->batches * clusters * (24 * (double)embed->components + 400);
}

static double scvi(const share *cut) {
    const ca_scvi_settings *settings = &cut->load->stages->embed->scvi;
    return matrix(cut, cut->cells) + slab(cut) + 6 * cut->length * cut->cells +
           (64 * (double)settings->shape.units + 32 * (double)settings->training.minibatch) *
               cut->genes;
}

static double embedding(const share *own) {
    const ca_embed_settings *embed = own->load->stages->embed;
    const share cut = cut_to(own, (double)embed->variable_genes, BY_VARIANCE);
    const double choosing = fmax(visiting(own, own->cells) + moments(own, own->load->batches),
                                 cutting(own, &cut, own->cells));
    return fmax(choosing, embed->given                         ? 2 * scores(own)
                          : embed->method == CA_INTEGRATE_SCVI ? scvi(&cut)
                          : embed->method == CA_INTEGRATE_PCA
                              ? components(&cut)
                              : fmax(components(&cut), harmony(own)));
}

/* On all genes, or else on the variable ones. */
static double label_means(const share *own) {
    const ca_workload *load = own->load;
    const double variable = fmin(own->genes, (double)load->stages->embed->variable_genes);
    const bool fit = load->annotations * own->genes <= CA_MOST_LABEL_MEANS;
    return moments(own, load->annotations) * (fit ? 1 : variable / own->genes);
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

static double evidence(const ca_workload *load) {
    return load->stages->tree->method == CA_TREE_SEARCH ? sizeof(ca_label_pair) * label_pairs(load)
                                                        : 0;
}

/* Every rank holds a sample of each label in several copies, their profiles, and the evidence. */
static double comparing(const share *own) {
    const ca_workload *load = own->load;
    const double genes = fmin(own->genes, (double)load->stages->embed->variable_genes);

    return scores(own) * (2 + 6 * load->points / own->cells) + dealing(own, evidence(load)) +
           sizeof(float) * genes * (load->annotations + 4 * load->types);
}

static double covariances_of(ca_variant variant, const model_shape *shape) {
    return shape->members * (variant.discriminant == CA_QDA ? shape->types : 1) * shape->width *
           (shape->width + 1) / 2;
}

static model_shape shape_to_come(const ca_model_settings *settings, double types, double genes) {
    const double kept = fmin(genes, (double)settings->discriminant_genes);
    model_shape shape = {types, types, kept, .screened = kept};
    if (settings->method == CA_BY_SWARM) {
        /* As if each type chose its genes at random. */
        const double share_of_type = fmin(1, (double)settings->swarm.genes_per_type / genes);
        shape.screened = genes * (1 - pow(1 - share_of_type, types));
        shape.genes = fmin(kept, shape.screened);
        shape.members = (double)settings->swarm.members;
        shape.width = (double)ca_swarm_width(&settings->swarm, lround(shape.screened));
        shape.covariances = covariances_of(settings->swarm.variant, &shape);
    } else if (types > CA_MOST_FLAT_TYPES) {
        /* A family lists about as many guests as types of its own. */
        shape.classes = fmax(ca_classify_defaults.families.fewest, sqrt(types));
        shape.of_families = sizeof(float) * kept * ca_classify_defaults.families.gene_share *
                            (2 * types + CA_FACTORS * shape.classes);
        shape.screened = genes;
    }
    return shape;
}

static model_shape shape_of(const ca_model *model) {
    model_shape shape = {(double)model->labels.count, (double)model->discriminant.types,
                         (double)model->discriminant.genes,
                         .screened = (double)model->screened_count};
    for (int64_t at = 0; at < model->families.count; at++) {
        const ca_discriminant *part = ca_model_part(model, at);
        shape.of_families += (double)(sizeof(float) * part->genes * (part->types + CA_FACTORS));
    }
    if (model->swarm) {
        shape.members = (double)model->swarm->members;
        shape.width = (double)model->swarm->width;
        shape.covariances = covariances_of(model->swarm->variant, &shape);
    }
    return shape;
}

/* The profiles, the families and this rank's members. */
static double model_bytes(const share *own, const model_shape *shape) {
    const double of_members = shape->covariances + 2 * shape->members * shape->types * shape->width;
    return 2 * sizeof(float) * shape->classes * own->genes + shape->of_families +
           sizeof(float) * of_members / own->ranks;
}

static double probabilities(const share *own, const model_shape *shape) {
    return sizeof(float) * (shape->of_families > 0 ? 2 * CA_LIKELIEST : shape->types) * own->cells;
}

/* The models of a wave, the sketches that are gathered at once, and the work of fitting some. */
static double adapting(const share *own, const model_shape *shape) {
    const ca_workload *load = own->load;
    const ca_classify_settings *settings = &ca_classify_defaults;
    const share cut = cut_to(own, shape->genes, BY_TYPES);
    const double batches = fmax(1, load->batches);
    const double wave = (double)ca_allowed(settings->cohorts.own, (int64_t)load->cells);
    const double most = fmin(load->cells, (double)settings->batches.most_sketch);
    const bool may_share =
        batches > wave || load->largest_batch < (double)settings->batches.own_cells;
    const double each = may_share ? most
                                  : fmin(fmin(most, load->largest_batch),
                                         fmax((double)settings->batches.least_sketch,
                                              (double)settings->batches.all_sketches / batches));
    const double room = (double)ca_allowed(settings->batches.gathered, (int64_t)own->cells);
    const double sketches = fmin(ceil(batches / own->ranks), fmax(1, floor(room / each)));
    const double gathered = rows_of(own, fmin(load->cells, sketches * each));
    const double pools = settings->batches.pools_per_root * sqrt(each);
    const double axes = 2 * each > shape->genes ? square(shape->genes) + rows_of(&cut, each)
                                                : sizeof(double) * each * shape->genes;
    const double fit =
        rows_of(own, each) + rows_of(&cut, each) + fmax(axes, 24 * pools * own->genes);
    const double at_once = each > 1024 ? 1 : fmin(threads_of(own), sketches);
    const double models =
        fmin(batches, wave) * sizeof(float) * shape->genes * (32 + shape->classes) +
        fmin(load->cells, fmin(batches, wave) * each) * (136 + 8 * shape->classes);
    return models + gathered + 20 * shape->classes * own->genes +
           fmax(dealing(own, gathered) - gathered, at_once * fit);
}

/* A slab is cut to the discriminant's genes, and scored in double precision. */
static double labelling(const share *own, const model_shape *shape, bool adapts) {
    const share cut = cut_to(own, shape->genes, BY_TYPES);
    const double scoring = 2 * slab(&cut) + 4 * sizeof(double) * slab_rows(own) * shape->classes;
    return visiting(own, own->cells) + shape->of_families +
           fmax(scoring, adapts ? adapting(own, shape) : 0);
}

/* Its sample is dealt, and each of four groups has its products of genes, and its sums by type. */
static double discriminant(const share *own, const model_shape *shape, bool spends_matrix) {
    const ca_workload *load = own->load;
    const share cut = cut_to(own, shape->genes, BY_TYPES);
    const double rows = load->stages->tree || shape->of_families > 0
                            ? fmin(load->sampled, (double)ca_classify_defaults.fitting.sample)
                            : load->discriminant_rows;
    const double trained =
        load->sampled * (load->stages->folds ? 1 - 1 / (double)load->stages->folds : 1);
    const double dealt = rows_of(&cut, fmin(rows, trained) / own->ranks),
                 held = visiting(own, rows_to_fit(own));
    const double algebra =
        4 * square(shape->genes) + 160 * shape->classes * shape->genes + dealt / 6;
    const double screening = held + 1.5 * moments(own, shape->classes);
    if (!spends_matrix)
        return fmax(screening, held + load->stages->fit->wants_out_of_fold * slab(&cut) +
                                   fmax(dealing(own, dealt), dealt + algebra));
    return fmax(fmax(screening, held + 2 * slab(&cut)),
                slab(own) + fmax(dealing(own, dealt), dealt + algebra));
}

/* The cells of a run of families are gathered whole, and each family's are copied for its fit. */
static double families(const share *own, const model_shape *shape) {
    const ca_workload *load = own->load;
    const double genes = fmin(own->genes, (double)ca_classify_defaults.families.genes);
    const double family = fmin(load->sampled, 4 * load->sampled / shape->classes);
    const double run = fmin(load->sampled, CA_GATHERED_AT_ONCE + family / 2);
    const double sent = own->ranks > 1 ? rows_of(own, run) / own->ranks : 0;
    const double fitting =
        rows_of(own, run) + fmax(sent, rows_of(own, family) + square(shape->genes));
    return 8 * shape->types * genes +
           fmax(discriminant(own, shape, false),
                visiting(own, rows_to_fit(own)) + fmax(24 * shape->types * genes, fitting));
}

/* Ranking entries, summing the members' products, and the scores that the heads learn from. */
static double swarm(const share *own, const model_shape *shape, bool spends_matrix) {
    const ca_swarm_settings *settings = &own->load->stages->fit->swarm;
    const share cut = cut_to(own, shape->screened, BY_VARIANCE);
    const double rows = rows_to_fit(own);
    const double ranking = visiting(own, rows) + moments(own, shape->types) +
                           (own->ranks > 1 ? 3 : 1) * rows_of(own, own->sampled) / 8;
    const double pool = fmin(shape->screened, 2 * fmax(1024, 3 * shape->width));
    const double summing = sizeof(double) * shape->covariances + square(pool) / 2 +
                           matrix(&cut, rows) * pool / shape->screened;
    const double of_cell = sizeof(float) * shape->members * shape->types;
    const double heads =
        fmin(of_cell * own->load->sampled,
             settings->head_cells ? of_cell * (double)settings->head_cells : 128 * MIB);
    const double learning =
        heads / own->ranks + 3 * of_cell * (shape->width + (double)settings->training.minibatch);
    return fmax(fmax(ranking, cutting(own, &cut, rows)),
                fmax(matrix(&cut, rows) + fmax(summing, learning),
                     discriminant(&cut, shape, spends_matrix)));
}

static double fitting(const share *own, const model_shape *shape) {
    const ca_planned_stages *stages = own->load->stages;
    const bool spends_matrix = stages->join->only_to_fit && !stages->fit->wants_out_of_fold;
    const share cut = cut_to(own, shape->screened, BY_TYPES);
    if (shape->members > 0)
        return swarm(own, shape, spends_matrix);
    return fmax(shape->of_families > 0 ? families(own, shape)
                                       : discriminant(own, shape, spends_matrix),
                spends_matrix ? 0 : cutting(own, &cut, rows_to_fit(own)));
}

/*
 * A slab is copied, and then its kept rows are, into a message. Coarse labels are then settled.
 * Another slab's worth of what those steps free waits for reuse meanwhile.
 */
static double fitting_atlas(const share *own, const model_shape *shape) {
    const ca_workload *load = own->load;
    const double kept =
        fmin(1, fmin(load->points, (double)load->stages->kept_cells) / load->sampled);
    const double message = fmin(kept * rows_of(own, own->sampled), 16 * MIB + kept * slab(own));
    const double keeping = fmax(slab(own) + kept * slab(own) + message, dealing(own, message));
    return fmax(visiting(own, rows_to_fit(own)) + fmax(keeping, adapting(own, shape)),
                fitting(own, shape)) +
           slab(own) + probabilities(own, shape) + FOR_OWN_LABEL * own->cells;
}

static double annotating(const share *own, const model_shape *shape, bool adapts) {
    const share cut = cut_to(own, shape->screened, BY_VARIANCE);
    const bool spreads = shape->of_families > 0 && shape->types <= CA_MOST_DENSE_TYPES;
    const double writing = visiting(own, own->cells) +
                           (TO_WRITE_A_CELL + spreads * sizeof(float) * shape->types) * own->cells;
    const double voting =
        shape->members > 0 ? cutting(own, &cut, own->cells) + model_bytes(own, shape) : 0;
    const double labelled = fmax(fmax(labelling(own, shape, adapts), voting), writing) +
                            probabilities(own, shape) + FOR_ANY_LABEL * own->load->cells +
                            FOR_OWN_LABEL * own->cells;
    return model_bytes(own, shape) + fmax(reading(own, own->cells), labelled);
}

static double training(const share *own, const model_shape *shape) {
    const ca_planned_stages *stages = own->load->stages;
    const double read = reading(own, stages->join->only_to_fit ? rows_to_fit(own) : own->cells);
    const double most =
        fmax(read, model_bytes(own, shape) +
                       (stages->tree ? fitting_atlas(own, shape) : fitting(own, shape)));
    if (!stages->folds)
        return most;
    const share cut = cut_to(own, shape->screened, BY_TYPES);
    return FOR_ANY_LABEL * own->load->cells +
           fmax(most, annotating(&cut, shape, !stages->fit->no_adapt));
}

static double integrating(const share *own, const model_shape *shape) {
    const ca_workload *load = own->load;
    const ca_planned_stages *stages = load->stages;
    const double writing =
        2 * scores(own) + TO_WRITE_A_CELL * own->cells + FOR_ANY_RESULT_OF_TREE * load->cells;
    if (!stages->tree)
        return fmax(fmax(reading(own, own->cells), embedding(own)), writing);
    const double later = 2 * scores(own) + (stages->fit ? training(own, shape) : 0);
    return fmax(reading(own, own->cells),
                label_means(own) + fmax(fmax(embedding(own), comparing(own)),
                                        evidence(load) + fmax(later, scores(own) + writing)));
}

static share share_of(const ca_workload *load, int ranks) {
    return (share){load,
                   ranks,
                   load->cells / ranks,
                   load->sampled / ranks,
                   fmax(1, (double)load->genes),
                   load->nonzeros / load->cells,
                   load->matrix_bytes / load->cells};
}

/* Beside one for each gene of a batch, in the search for padding. */
static double tables(const share *own) {
    const ca_workload *load = own->load;
    return FOR_ANY_CELL * load->cells + FOR_OWN_CELL * own->cells +
           (own->genes + FOR_A_BATCH) * load->batches + FOR_A_FILE * load->files;
}

double ca_peak_bytes(const ca_workload *load, const ca_workload *query, int ranks) {
    const ca_planned_stages *stages = load->stages;
    const share own = share_of(load, ranks);
    const model_shape shape = stages->model ? shape_of(stages->model)
                              : stages->fit ? shape_to_come(stages->fit, load->types, own.genes)
                                            : (model_shape){0};
    double most = stages->embed   ? integrating(&own, &shape)
                  : stages->fit   ? training(&own, &shape)
                  : stages->model ? annotating(&own, &shape, stages->adapts)
                                  : reading(&own, 0);
    if (query) {
        const share asked = share_of(query, ranks);
        const share cut = cut_to(&asked, shape.screened, BY_TYPES);
        most = tables(&asked) + fmax(most, annotating(query->stages->adapts ? &asked : &cut, &shape,
                                                      query->stages->adapts));
    }
    return PROGRAM + THREAD * threads_of(&own) + (ranks > 1) * MPI_BUFFERS +
           SLACK * (most + tables(&own));
}
