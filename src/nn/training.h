/*
 * The training loop of every network. It is data-parallel: all ranks hold the same parameters,
 * each takes its own cells of a minibatch, and the gradients are summed across ranks.
 *
 * Every step is the same sequence of device operations on the same views, with no download: a GPU
 * records a network's `learn` once and replays it, unless it calls a collective.
 */
#ifndef CA_NN_TRAINING_H
#define CA_NN_TRAINING_H

#include "comm/checkpoint.h"
#include "device/device.h"

/* Optimizers. One with a state, such as moments, keeps it here, laid out like the parameters. */

typedef enum { CA_SGD, CA_NADAM, CA_ADAMW, CA_ADAM } ca_optimizer_kind;

typedef struct {
    ca_optimizer_kind kind;
    double rate;                  /* 0 for the kind's usual one */
    double epsilon, weight_decay; /* of Adam; NAdam and AdamW have PyTorch's defaults */
} ca_optimizer_settings;

typedef struct {
    ca_optimizer_settings settings;
    ca_floats parameters;
    /* Sums over a minibatch. Adam has the second and the others the first; one is empty. */
    ca_doubles gradients;
    ca_floats float_gradients;
    double scale; /* that makes means of them */
    ca_floats means, squares;
} ca_optimizer;

typedef struct {
    int64_t epochs, minibatch;
    /* Stop after this many epochs (0: never) that lower the held-out loss by under this share. */
    int64_t patience;
    double least_gain;
    ca_optimizer_settings optimizer;
} ca_training_settings;

/* What a step reads and what it adds to, all on the device. */
typedef struct {
    ca_ints rows;              /* this rank's cells, counted from its first, and then -1s */
    ca_ints number;            /* one element: the steps before this one, in all epochs */
    ca_doubles gradients;      /* laid out like the parameters */
    ca_doubles loss;           /* one element */
    ca_floats float_gradients; /* with Adam, these instead, which the step sets */
} ca_step;

typedef struct {
    const char *name; /* keys the order of cells */
    ca_share cells;   /* those that train it, numbered across ranks */
    ca_floats parameters;
    void *state;
    /* Adds the sums, over the step's rows, of the loss and of its gradients. */
    ca_status (*learn)(void *state, ca_step step);
    /* Collective: the mean loss of held-out cells. NULL if there are none. */
    ca_status (*evaluate)(void *state, double *loss);
    /* Called, unless it is NULL, before each epoch that trains. The first is 1. */
    ca_status (*begin_epoch)(void *state, int64_t epoch);
    bool keeps_last;         /* epoch's parameters, whatever the held-out loss */
    double greatest_loss;    /* above which training has diverged, or 0 for any that is finite */
    const char *rate_option; /* to name in that event; NULL is learning-rate */
    ca_keeper keep;          /* for any state that learning changes and that is no parameter */
    ca_phase phase;          /* of its checkpoint */
} ca_network;

/* Mean losses by epoch. Epoch 0 is the untrained network; a loss that was not measured is NaN. */
typedef struct {
    int64_t epochs, kept; /* the last that ran, and the one whose parameters were kept */
    double *training, *held_out;
} ca_history;

/* Leaves the parameters of the epoch with the least held-out loss or, without one, of the last. */
CA_CHECKED ca_status ca_network_train(const ca_context *context, ca_arena *arena,
                                      const ca_training_settings *settings,
                                      const ca_network *network, ca_history *history);

#endif
