#include "annotate/swarm_options.h"

#include "methods/scsorterdl/swarm.h"

#define AT(field) offsetof(ca_swarm_settings, field)
static const ca_option options[] = {
    {"genes-per-type", CA_INTEGER, AT(genes_per_type), "N", "400",
     "Genes that each label keeps in screening", 1, .most = 1e6},
    {"members", CA_INTEGER, AT(members), "N", "64", "Members of the swarm", 1, .most = 1e4},
    {"member-genes", CA_INTEGER, AT(member_genes), "N", "320",
     "Genes for each member; 0 takes 70 more than the root of those screened", .most = 4096},
    {"member-folds", CA_INTEGER, AT(folds), "N", "5",
     "Each member leaves out one of this many folds of cells; with 1, none", 1, .most = 100},
    {"gene-sampler", CA_CHOICE, AT(gene_sampler), "uniform|p-value|dirichlet", "uniform",
     .help = "How members draw their genes"},
    {"cell-sampler", CA_CHOICE, AT(cell_sampler), "stratified|uniform|balanced|split", "stratified",
     .help = "How members draw their cells"},
    {"discriminant", CA_CHOICE, AT(variant.discriminant), CA_DISCRIMINANTS, "lda",
     .help = "Whether labels share a covariance, or each has its own"},
    {"penalty", CA_CHOICE, AT(variant.penalty), CA_PENALTIES, "shrinkage",
     .help = "Move a covariance towards a sphere, or add to its diagonal"},
    {"shrinkage", CA_REAL, AT(shrinkage), "X", "0.2",
     "Weight of the penalty on a member's covariance", 1e-6, .most = 1},
    {"head", CA_CHOICE, AT(head), "auto|linear|diagonal|none", "auto",
     .help = "What maps a member's scores; auto is linear for up to 64 labels"},
    {"hidden-layers", CA_INTEGER, AT(variant.hidden_layers), "N", "0",
     "Layers of linear, batch norm and ReLU in each head", .most = CA_MOST_HIDDEN_LAYERS},
    {"hidden-units", CA_INTEGER, AT(variant.hidden_units), "N", "16", "Units in each of those", 1,
     .most = CA_MOST_HIDDEN_UNITS},
    {"voter", CA_CHOICE, AT(variant.voter), CA_VOTERS, "by-type",
     .help = "What joins the members' probabilities"},
    {"head-cells", CA_INTEGER, AT(head_cells), "N", "0",
     "Cells sampled for the heads; 0 takes as many as fit in 128 MiB", .most = 2e9},
    {"held-out", CA_REAL, AT(held_out), "X", "0.15",
     "Share of those cells that only picks the best epoch", .most = 0.5},
    {"member-loss", CA_REAL, AT(alpha), "X", "1", "Weight of each member's own loss", .most = 1e3},
    {"epochs", CA_INTEGER, AT(training.epochs), "N", "100",
     "Most passes over the heads' cells; with 0, plain members vote evenly", .most = 1e6},
    {"minibatch", CA_INTEGER, AT(training.minibatch), "N", "200", "Cells in a step", 1,
     .most = 1e6},
    {"optimizer", CA_CHOICE, AT(training.optimizer.kind), "sgd|nadam|adamw", "sgd",
     .help = "What trains the heads and votes"},
    {"learning-rate", CA_REAL, AT(training.optimizer.rate), "X", "0",
     "Step size; 0 takes 0.05 for sgd, 0.002 for nadam and 0.001 for adamw", .most = 1e3},
    {"patience", CA_INTEGER, AT(training.patience), "N", "3",
     "Stop after this many epochs without a gain; 0 never stops early", .most = 1e6},
    {"least-gain", CA_REAL, AT(training.least_gain), "X", "0.02",
     "Share by which the held-out loss must fall to count as a gain", .most = 1},
};
#undef AT

const ca_option_group ca_swarm_options = CA_OPTION_GROUP("Swarm", options, ca_swarm_settings);
