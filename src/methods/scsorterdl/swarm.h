/*
 * scSorterDL: a swarm of penalized linear discriminants, each on a few genes, whose scores pass
 * through trained heads and then vote. docs/methods.md has the method.
 */
#ifndef CA_METHODS_SCSORTERDL_SWARM_H
#define CA_METHODS_SCSORTERDL_SWARM_H

#include "classify/reference.h"
#include "kernels/heads.h"
#include "kernels/members.h"
#include "nn/training.h"

/* Each list names an enum's values in order, for options and for the model file. */
#define CA_PENALTIES "shrinkage|tikhonov"

#define CA_DISCRIMINANTS "lda|qda"
typedef enum { CA_LDA, CA_QDA } ca_discriminant_kind;

#define CA_VOTERS "by-type|common|network"
typedef enum { CA_VOTES_BY_TYPE, CA_COMMON_VOTES, CA_NETWORK_VOTES } ca_voter_kind;

enum { CA_MOST_HIDDEN_LAYERS = 32, CA_MOST_HIDDEN_UNITS = 1024 };

/* QDA's members times types times the square of their genes, which is 1 GiB of factors. */
enum { CA_MOST_QDA_NUMBERS = 1 << 28 };

/* Each half of a split must have two types to tell apart. */
enum { CA_FEWEST_SPLIT_TYPES = 4 };

/* The choices that a fitted swarm keeps. All zeros is the plain swarm. */
typedef struct {
    ca_penalty_kind penalty;
    ca_discriminant_kind discriminant;
    ca_voter_kind voter;
    int64_t hidden_layers, hidden_units;
} ca_variant;

/* Work and memory grow with members times types, and solving with the square of types. */
enum { CA_MOST_SWARM_TYPES = 1000 };

/* A fitted swarm, on the host. Its arrays go member by member. */
typedef struct {
    int64_t types, genes;
    int32_t *columns; /* each gene's, rising, in the matrix that the swarm was fitted to */

    int64_t members, width;
    int32_t *member_genes; /* `width` of the genes, rising */
    float *counts;         /* of each type's cells */
    double shrinkage;
    ca_variant variant;

    /* The members that this rank solves, and their moments as device/members.h lays them out. */
    ca_share held;
    float *means, *covariances;

    int64_t inputs;  /* as in ca_heads */
    float *spreads;  /* what each type's score is divided by before the head */
    float *heads;    /* types by (CA_HEAD_WEIGHTS + inputs) */
    float *networks; /* see networks.h */
} ca_swarm;

/* A member's numbers in `covariances`: QDA has one for each type. */
static inline int64_t ca_swarm_covariance_size(const ca_swarm *swarm) {
    return (swarm->variant.discriminant == CA_QDA ? swarm->types : 1) * ca_triangle(swarm->width);
}

/* A member's numbers in `heads`. */
static inline int64_t ca_swarm_head_size(const ca_swarm *swarm) {
    return swarm->types * (CA_HEAD_WEIGHTS + swarm->inputs);
}

typedef enum { CA_UNIFORM_GENES, CA_GENES_BY_P_VALUE, CA_DIRICHLET_GENES } ca_gene_sampler;

typedef enum {
    CA_STRATIFIED_CELLS,
    CA_UNIFORM_CELLS,
    CA_BALANCED_CELLS,
    CA_SPLIT_CELLS
} ca_cell_sampler;

typedef enum { CA_HEAD_AUTO, CA_HEAD_LINEAR, CA_HEAD_DIAGONAL, CA_HEAD_NONE } ca_head_kind;

typedef struct {
    int64_t genes_per_type, members;
    int64_t member_genes; /* 0 for the paper's rule */
    int64_t folds;
    double shrinkage;
    ca_gene_sampler gene_sampler;
    ca_cell_sampler cell_sampler;
    ca_variant variant;
    ca_head_kind head;
    int64_t head_cells; /* 0 for as many as fit in a fixed amount of memory */
    double held_out, alpha;
    ca_training_settings training;
} ca_swarm_settings;

typedef struct {
    int64_t trained, held_out; /* cells */
    double accuracy;           /* on the held-out cells; NaN without any */
    ca_history history;
} ca_heads_summary;

/* Of a member, among that many screened genes. */
int64_t ca_swarm_width(const ca_swarm_settings *settings, int64_t screened);

/* Not collective. Refuses settings that suit no number of types in that range. */
CA_CHECKED ca_status ca_swarm_check(const ca_swarm_settings *settings, int64_t fewest_types,
                                    int64_t most_types, int64_t screened, ca_error *error);

/* The reference has two types or more. Its matrix is cut down to the genes that pass screening. */
CA_CHECKED ca_status ca_swarm_fit(const ca_context *context, ca_arena *arena,
                                  const ca_swarm_settings *settings, const ca_reference *reference,
                                  ca_swarm *swarm, ca_heads_summary *summary);

/* What a fitted swarm rests on. */
typedef struct {
    double *votes; /* members by types; even under a network voter, and 0 for an abstention */
    /*
     * Types by `width` genes. `evidence` is a gene's part in a type's score at the type's own mean,
     * over the members' votes; `differences` is that mean less the mean of all cells, as the last
     * member with both the gene and the type has them.
     */
    double *evidence, *differences;
    int32_t *genes; /* likewise, their numbers; NULL if each row has all of them in order */
    int64_t width;
    int64_t genes_used;
    double gene_overlap; /* the mean share of its genes that a member has in common with another */
} ca_explanation;

/* Fills in zeros with the votes alone, which any rank can do. */
void ca_swarm_weigh_votes(const ca_swarm *swarm, double *votes);

/*
 * `context` is of one rank, which holds every member. QDA is explained by the LDA of its pooled
 * covariances.
 */
CA_CHECKED ca_status ca_swarm_explain(const ca_context *context, ca_arena *arena,
                                      const ca_swarm *swarm, ca_explanation *explanation);

#endif
