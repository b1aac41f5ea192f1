/* Puts a finished draft in its place. A function that returns false has set errno. */
#ifndef CA_OUTPUT_PUBLISH_H
#define CA_OUTPUT_PUBLISH_H

#include "output/workplace.h"

/* The draft's one file, where the output is a file. */
#define CA_ONE_FILE "output"

/*
 * Syncs the draft, moves it and removes the checkpoints. `stale` names, up to a NULL, the files of
 * an earlier result that are to go with it; `edited` has pairs of an old name and a new one. A file
 * takes over the permissions of the one that it replaces.
 */
bool ca_publish(const ca_workplace *place, bool is_folder, char **stale, char **edited);

/* Completes the move of a run that was killed in it, and says whether there was one. */
bool ca_publish_recover(const ca_workplace *place, bool *recovered);

#endif
