/* The check of a folder of results. */
#include "output/run_json.h"

#include "probe/probe.h"

PROBE(verify, const char *folder) {
    PROBE_BEGIN;
    json_t *record;
    return ca_run_json_verify(context.comm, &arena, folder, &record);
}
