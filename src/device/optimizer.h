/* Updates of parameters. */
#ifndef CA_DEVICE_OPTIMIZER_H
#define CA_DEVICE_OPTIMIZER_H

#include "device/device.h"
#include "kernels/optimizer.h"

/* parameters -= rate gradients. Leaves the gradients at 0, ready for the next step's sums. */
CA_CHECKED ca_status ca_optimizer_sgd(ca_device *device, ca_floats parameters, ca_doubles gradients,
                                      double rate);

/* `step` has one element, the number of earlier steps. The moments start at 0. */
CA_CHECKED ca_status ca_optimizer_adam(ca_device *device, ca_adam adam, ca_ints step,
                                       ca_floats parameters, ca_floats gradients, ca_floats means,
                                       ca_floats squares);

/*
 * Likewise NAdam or AdamW, for gradients that are added up in doubles, which they leave at 0. Adam
 * stands apart because scVI's many gradients are floats that each step overwrites.
 */
CA_CHECKED ca_status ca_optimizer_adaptive(ca_device *device, ca_adaptive settings, ca_ints step,
                                           ca_floats parameters, ca_doubles gradients,
                                           ca_floats means, ca_floats squares);

struct ca_optimizer_ops {
    __typeof__(ca_optimizer_sgd) *sgd;
    __typeof__(ca_optimizer_adam) *adam;
    __typeof__(ca_optimizer_adaptive) *adaptive;
};

#endif
