/* The command that writes studies whose tree is known. */
#include "simulate/simulate.h"
#include "commands/common/output.h"
#include "io/h5ad_writer.h"
#include "io/table.h"
#include "io/tree_file.h"

#include <glib.h>
#include <inttypes.h>

/* Names and labels take under 100 bytes a cell; nothing else grows with the cells. */
static const int64_t MOST_CELLS = 100000000;

typedef struct {
    ca_scenario_size size;
    int64_t query_cells;
    bool split, split_query;
} simulate_settings;

#define AT(field) offsetof(simulate_settings, field)
static const ca_option options[] = {
    {"cells", CA_INTEGER, AT(size.cells), "N", .least = 1, .most = 1e8,
     .help = "Cells in each batch; by default the paper's number, or 4000 for atlas"},
    {"batches", CA_INTEGER, AT(size.batches), "N", .least = 1, .most = 100000,
     .help = "Batches; by default 3, or 8 for atlas"},
    {"genes", CA_INTEGER, AT(size.genes), "N", .least = 1, .most = 100000,
     .help = "Genes; by default 2000"},
    {"types", CA_INTEGER, AT(size.types), "N", .least = 2, .most = 50000,
     .help = "Finest cell types of atlas; by default 40"},
    {"depth", CA_REAL, AT(size.depth), "X", "1", "Counts in a cell, times the usual", 0.001,
     .most = 100},
    {"batch-strength", CA_REAL, AT(size.batch_strength), "X", "1", "Batch effects, times the usual",
     .most = 10},
    {"donors", CA_INTEGER, AT(size.donors), "N", "1", "Donors in each batch", 1, .most = 100000},
    {"donor-strength", CA_REAL, AT(size.donor_strength), "X", "0.5",
     "The effects of donors, if there are several, times the usual batch effect", .most = 10},
    {"split", CA_FLAG, AT(split), .help = "Also write each batch to a file, as study1.h5ad and on"},
    {"query-cells", CA_INTEGER, AT(query_cells), "N", "0",
     "Also write this many cells of a new batch to query.h5ad, and their types to query.tsv",
     .most = 1e8},
    {"split-query", CA_FLAG, AT(split_query),
     .help = "Also write each of the query's donors to a file, as query1.h5ad and on"},
};
#undef AT

static const ca_option_group simulate_options =
    CA_OPTION_GROUP("Simulation", options, simulate_settings);

typedef struct {
    const ca_context *context;
    ca_output *output;
    ca_simulated_cells simulated;
    ca_names genes;
    ca_type_profiles profiles;
    ca_sampler sampler;
} simulation;

/* Adds a column with only the categories that it uses, in their own order. */
static ca_status add_column(ca_h5ad_writer *writer, const char *name, ca_names categories,
                            const int32_t *codes, int64_t count, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_names used = {0};
    int32_t *places, *new_codes;
    CA_NEW(&scratch, used.items, categories.count);
    CA_NEW(&scratch, places, categories.count);
    CA_NEW(&scratch, new_codes, count);
    for (int64_t cell = 0; cell < count; cell++)
        places[codes[cell]] = 1;
    for (int64_t code = 0; code < categories.count; code++)
        if (places[code]) {
            places[code] = (int32_t)used.count;
            used.items[used.count++] = categories.items[code];
        }
    for (int64_t cell = 0; cell < count; cell++)
        new_codes[cell] = places[codes[cell]];
    return ca_h5ad_add_categories(writer, name, used, new_codes);
}

/* In the second, the last batch has its first and last types in each other's places. */
static ca_status add_embeddings(ca_h5ad_writer *writer, const simulation *state, int64_t first,
                                int64_t count) {
    CA_ARENA(scratch, state->context->error);
    const ca_scenario_size size = state->profiles.scenario->size;
    const int32_t last = (int32_t)size.types - 1;
    const char *names[] = {"X_aligned", "X_misaligned"};
    float *points;
    CA_NEW_UNSET(&scratch, points, count * CA_SIMULATED_DIMENSIONS);
    for (int swapped = 0; swapped < 2; swapped++) {
        for (int64_t cell = first; cell < first + count; cell++) {
            const int32_t type = state->simulated.type_of[cell];
            const bool moved =
                swapped && state->simulated.batch_of[cell] == size.batches - 1 && type % last == 0;
            ca_profiles_embed(&state->profiles, cell, moved ? last - type : type,
                              points + (cell - first) * CA_SIMULATED_DIMENSIONS);
        }
        CA_TRY(ca_h5ad_put_obsm(writer, names[swapped], CA_SIMULATED_DIMENSIONS, 0, count, points));
    }
    return CA_OK;
}

/* Starts `name`.h5ad for a run of cells, with all but their counts. */
static ca_status start_file(ca_arena *arena, const simulation *state, const char *name,
                            int64_t first, int64_t count, ca_h5ad_writer **writer) {
    const ca_simulated_cells *simulated = &state->simulated;
    ca_error *error = arena->error;
    const char *file, *path;
    CA_FORMAT(arena, file, "%s.h5ad", name);
    CA_TRY(ca_output_path(state->output, file, &path));
    CA_TRY(ca_h5ad_create(arena, path, (ca_names){simulated->cells.items + first, count},
                          state->genes, writer));
    CA_TRY(add_column(*writer, "batch", simulated->batches, simulated->batch_of + first, count,
                      error));
    if (state->profiles.scenario->size.donors > 1)
        CA_TRY(add_column(*writer, "donor", simulated->donors, simulated->donor_of + first, count,
                          error));
    if (state->profiles.scenario->twist == CA_MISALIGNED)
        CA_TRY(add_embeddings(*writer, state, first, count));
    if (first < simulated->studied)
        CA_TRY(add_column(*writer, "label", simulated->labels, simulated->label_of + first, count,
                          error));
    return add_column(*writer, "type", simulated->types, simulated->type_of + first, count, error);
}

/*
 * Draws the counts of a run of one batch's cells into `joint`, and into a file of its own if that
 * has a name.
 */
static ca_status write_cells(simulation *state, int64_t first, int64_t count, ca_h5ad_writer *joint,
                             const char *name) {
    CA_ARENA(scratch, state->context->error);
    const ca_simulated_cells *simulated = &state->simulated;
    const int64_t before =
        first - simulated->batch_of[first] * state->profiles.scenario->size.cells;
    ca_h5ad_writer *own = NULL;
    if (name)
        CA_TRY(start_file(&scratch, state, name, first, count, &own));
    const int32_t *donor_of = simulated->donor_of + first;
    for (int64_t done = 0; done < count;) {
        if (done == 0 || donor_of[done] != donor_of[done - 1])
            ca_profiles_enter(&state->profiles, donor_of[done]);
        int64_t cells = 1;
        while (cells < ca_min(state->sampler.most_cells, count - done) &&
               donor_of[done + cells] == donor_of[done])
            cells++;
        ca_sampler_draw(&state->sampler, before + done, cells, simulated->type_of + first + done);
        CA_TRY(ca_h5ad_append_rows(joint, state->sampler.block));
        if (own)
            CA_TRY(ca_h5ad_append_rows(own, state->sampler.block));
        done += cells;
        ca_progress_advance(state->context->progress, first + done, simulated->cells.count);
    }
    return own ? ca_h5ad_close(own) : CA_OK;
}

static ca_status write_query(simulation *state, bool splits) {
    CA_ARENA(scratch, state->context->error);
    const ca_simulated_cells *simulated = &state->simulated;
    const char *header[] = {"cell", "type"};
    ca_table_writer *table;
    ca_h5ad_writer *joint;
    CA_TRY(start_file(&scratch, state, "query", simulated->studied, simulated->queried, &joint));
    for (int64_t first = simulated->studied, end = first, files = 0; first < simulated->cells.count;
         first = end) {
        while (end < simulated->cells.count &&
               simulated->donor_of[end] == simulated->donor_of[first])
            end++;
        g_autofree char *name = splits ? g_strdup_printf("query%" PRId64, ++files) : NULL;
        CA_TRY(write_cells(state, first, end - first, joint, name));
    }
    CA_TRY(ca_h5ad_close(joint));
    CA_TRY(ca_output_table(state->output, &scratch, "query.tsv", CA_NAMES(header), &table));
    for (int64_t cell = simulated->studied; cell < simulated->cells.count; cell++) {
        ca_table_text(table, simulated->cells.items[cell]);
        ca_table_text(table, simulated->types.items[simulated->type_of[cell]]);
    }
    return ca_table_close(table);
}

static ca_status write_files(const ca_context *context, const ca_scenario *scenario,
                             const simulate_settings *settings, ca_output *output) {
    CA_ARENA(scratch, context->error);
    const ca_scenario_size size = scenario->size;
    simulation state = {.context = context, .output = output};
    CA_TRY(ca_simulate_cells(&scratch, scenario, settings->query_cells, &state.simulated));
    CA_TRY(ca_numbered_names(&scratch, "gene", size.genes, &state.genes));
    CA_TRY(ca_profiles_new(&scratch, scenario, &state.profiles));
    CA_TRY(ca_sampler_new(&scratch, &state.profiles, &state.sampler));
    ca_progress_note(context->progress,
                     "%" PRId64 " cells by %" PRId64 " genes; %" PRId64 " types, %d annotations",
                     state.simulated.studied, size.genes, size.types,
                     state.simulated.truth.annotation_count);

    ca_h5ad_writer *joint;
    CA_TRY(start_file(&scratch, &state, "cells", 0, state.simulated.studied, &joint));
    for (int64_t batch = 0; batch < size.batches; batch++)
        CA_TRY(write_cells(&state, batch * size.cells, size.cells, joint,
                           settings->split ? state.simulated.batches.items[batch] : NULL));
    CA_TRY(ca_h5ad_close(joint));
    if (settings->query_cells)
        CA_TRY(write_query(&state, settings->split_query));
    const char *path;
    CA_TRY(ca_output_path(output, "truth.tsv", &path));
    return ca_tree_write_table(&state.simulated.truth, path, context->error);
}

static ca_status simulate(ca_run *run) {
    const ca_context *context = run->context;
    simulate_settings settings;
    ca_scenario scenario;
    ca_output *output;
    ca_options_fill(&simulate_options, run->values, &settings);
    CA_TRY(
        ca_scenario_new(run->arena, run->inputs.items[0], settings.size, context->seed, &scenario));
    if (settings.split_query && !settings.query_cells)
        return ca_fail_usage(context->error, "--split-query needs --query-cells");
    const int64_t cells = scenario.size.batches * scenario.size.cells + settings.query_cells;
    if (cells > MOST_CELLS)
        return ca_fail_usage(context->error,
                             "that makes %" PRId64 " cells in all, and the limit is %" PRId64,
                             cells, MOST_CELLS);
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    ca_progress_stage(context->progress, "Simulating");
    /* An h5ad file has one writer, so the other ranks wait. */
    if (context->comm->rank == 0)
        CA_TRY(write_files(context, &scenario, &settings, output));
    return ca_run_publish(run, output);
}

const ca_command ca_simulate_command = {
    .about = {"simulate", "Make labelled studies whose true tree is known", "SCENARIO -o DIR",
              "# coarse, fine, different, mixed, composition, atlas, unbatched, orthogonal,\n"
              "# overlapping or misaligned\n"
              "cellarbor simulate mixed -o simulated\n"
              "cellarbor simulate mixed --split --query-cells 1000 -o simulated\n"
              "cellarbor simulate atlas --batches 20 --cells 10000 --genes 20000 -o large\n"},
    .most_inputs = 1,
    .groups = (const ca_option_group *const[]){&simulate_options, &ca_output_options,
                                               &ca_run_options, NULL},
    .run = simulate,
    .is_light = true,
};
