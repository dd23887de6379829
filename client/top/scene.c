/* SPDX-License-Identifier: Apache-2.0 */
#include "client/top/scene.h"

#include "client/query/lines.h"
#include "client/thread.h"

void scene_free(struct scene *scene)
{
	if (!scene)
		return;
	calltree_deinit(&scene->tree);
	query_free(scene->query);
	free(scene);
}

struct selection scene_source_selection(const struct scene_source *source)
{
	struct selection selection = source->selection;
	uint64_t now_ns = clock_read(CLOCK_REALTIME);

	if (source->window_ns > 0) {
		selection.has_since = true;
		selection.range.since_ns = now_ns - MIN(source->window_ns, now_ns);
	}
	return selection;
}

int scene_load(const struct scene_source *source, struct progress *progress, struct scene **ret,
               struct error *err)
{
	const struct lines_settings lines = { .wants_lines = keys_have(&source->keys, KEY_LINE) };
	struct calltree_settings shape = { .keys = source->keys, .marks_truncated = true };

	keys_add(&shape.keys, KEY_PROCESS);
	keys_add(&shape.keys, KEY_UNIT);
	keys_add(&shape.keys, KEY_FUNCTION);
	shape.level = keys_place_level(&shape.keys);

	CLEANUP(scene_free) struct scene *scene = calloc(1, sizeof(*scene));
	if (!scene)
		return error_no_memory(err);
	scene->selection = scene_source_selection(source);

	int r = query_open(&scene->selection, &scene->query, err);
	if (r < 0)
		return r;
	scene->query->progress = progress;
	r = lines_load(&scene->tree, scene->query, &shape, &lines, err);
	if (r < 0)
		return r;

	/* A scene can be looked at for hours, and profd has only so many connections. */
	scene->query->progress = NULL;
	source_deinit(&scene->query->source);
	*ret = TAKE_PTR(scene);
	return 0;
}

static void *load(void *context)
{
	struct scene_loader *loader = context;

	loader->result = scene_load(loader->source, NULL, &loader->scene, &loader->failure);
	return NULL;
}

int scene_loader_start(struct scene_loader *loader, struct error *err)
{
	int r = thread_start(load, loader, &loader->thread);

	loader->is_busy = r == 0;
	return r < 0 ? error_system(err, r, "cannot start a thread") : 0;
}

int scene_loader_poll(struct scene_loader *loader, struct scene **ret, struct error *err)
{
	if (!loader->is_busy || pthread_tryjoin_np(loader->thread, NULL) != 0)
		return 0;

	loader->is_busy = false;
	if (loader->result < 0)
		return error_set(err, loader->result, "%s", loader->failure.message);
	*ret = TAKE_PTR(loader->scene);
	return 1;
}
