/* The options of the swarm, which fill a ca_swarm_settings. */
#ifndef CA_PIPELINE_LABELLING_SWARM_OPTIONS_H
#define CA_PIPELINE_LABELLING_SWARM_OPTIONS_H

#include "pipeline/run/options.h"

extern const ca_option_group ca_swarm_options;

#endif
