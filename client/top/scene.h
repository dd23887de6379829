/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * All that `top` knows at one moment: a finished query, and a call tree that is fine enough for
 * every view. So moving between views reads nothing, also while paused.
 */

#include <pthread.h>

#include "client/query/calltree.h"

struct scene {
	struct selection selection; /* borrows its lists */
	struct query *query;
	struct calltree tree;
};

void scene_free(struct scene *scene);
DEFINE_CLEANUP(struct scene *, scene_free);

struct scene_source {
	struct selection selection; /* borrows its lists */
	struct keys keys;           /* that the user asked for, beside those of the usual views */
	uint64_t window_ns;         /* or 0, for the selection's range */
};

/* The selection with the window that ends now. */
struct selection scene_source_selection(const struct scene_source *source);

/* `progress` may be NULL. */
int scene_load(const struct scene_source *source, struct progress *progress, struct scene **ret,
               struct error *err);

/* Loads on a thread, so that keys still work while a query is slow or profd hangs. */
struct scene_loader {
	const struct scene_source *source; /* the only member to set */
	bool is_busy;

	pthread_t thread;
	int result;
	struct scene *scene;
	struct error failure;
};

int scene_loader_start(struct scene_loader *loader, struct error *err);

/* Never waits. Returns 1 with the scene, or 0 if it is not ready. */
int scene_loader_poll(struct scene_loader *loader, struct scene **ret, struct error *err);
