/* What the model's reader and writer share. */
#ifndef CA_IO_MODEL_FORMAT_H
#define CA_IO_MODEL_FORMAT_H

#include "io/h5.h"
#include "io/model.h"

#define CA_MODEL_FORMAT "cellarbor model"
enum { CA_MODEL_VERSION = 2 };

/* The swarm's variant, and its networks, in the group of members. */
CA_CHECKED ca_status ca_variant_write(ca_h5 group, const ca_swarm *swarm);
CA_CHECKED ca_status ca_variant_read(ca_arena *arena, ca_h5 group, ca_swarm *swarm);

/* The reader is given the sizes, and leaves the check of the columns to its caller. */
CA_CHECKED ca_status ca_discriminant_write(ca_arena *arena, ca_h5 file,
                                           const ca_discriminant *fitted);
CA_CHECKED ca_status ca_discriminant_read(ca_arena *arena, ca_h5 file, ca_discriminant *fitted);

/* The reader needs the rest of the model, from which it estimates what format 1 lacks. */
CA_CHECKED ca_status ca_profiles_write(ca_arena *arena, ca_h5 file, const ca_model *model);
CA_CHECKED ca_status ca_profiles_read(ca_arena *arena, ca_h5 file, ca_model *model);

#endif
