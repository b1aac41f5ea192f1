/* The check of a folder of results. */
#include "runtime/contents.h"

#include "probe/probe.h"

PROBE(verify, const char *folder) {
    PROBE_BEGIN;
    json_t *record;
    return ca_contents_verify(context.comm, &arena, folder, &record);
}
