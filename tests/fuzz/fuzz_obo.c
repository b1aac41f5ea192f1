/* Ontologies. */
#include "io/tree_file.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ca_error error = {""};
    CA_ARENA(arena, &error);
    ca_ontology ontology;
    const int32_t *above;
    fuzz_write("obo", data, size);
    if (fuzz_check(ca_obo_read(&arena, "obo", &ontology), &error))
        for (int32_t term = 0; term < ontology.ids.count; term++)
            ca_ontology_above(&ontology, term, &above);
    return 0;
}
