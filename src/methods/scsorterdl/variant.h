/* The choices that a fitted swarm keeps (docs/swarm.md). All zeros is the plain swarm. */
#ifndef CA_METHODS_SCSORTERDL_VARIANT_H
#define CA_METHODS_SCSORTERDL_VARIANT_H

#include "kernels/members.h"

/* Each list names an enum's values in order, for options and for the model file. */
#define CA_PENALTIES "shrinkage|tikhonov"

#define CA_DISCRIMINANTS "lda|qda"
typedef enum { CA_LDA, CA_QDA } ca_discriminant_kind;

#define CA_VOTERS "by-type|common|network"
typedef enum { CA_VOTES_BY_TYPE, CA_COMMON_VOTES, CA_NETWORK_VOTES } ca_voter_kind;

enum { CA_MOST_HIDDEN_LAYERS = 32, CA_MOST_HIDDEN_UNITS = 1024 };

/* QDA's members times types times the square of their genes, which is 1 GiB of factors. */
enum { CA_MOST_QDA_NUMBERS = 1 << 28 };

typedef struct {
    ca_penalty_kind penalty;
    ca_discriminant_kind discriminant;
    ca_voter_kind voter;
    int64_t hidden_layers, hidden_units;
} ca_variant;

#endif
