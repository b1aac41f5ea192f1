/* The options of the swarm, which fill a ca_swarm_settings. */
#ifndef CA_ANNOTATE_SWARM_OPTIONS_H
#define CA_ANNOTATE_SWARM_OPTIONS_H

#include "runtime/options.h"

extern const ca_option_group ca_swarm_options;

#endif
