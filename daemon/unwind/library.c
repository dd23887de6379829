/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/library.h"

#include <sys/sysmacros.h>
#include <xxhash.h>

#include "common/clock.h"

#define MAX_VERSIONS 4
#define MAX_SHELVES 8192
#define MAX_LOADED 1024

/* No record tells of munmap(), so a file that seems mapped is let go of as well, only later. */
#define UNLOAD_UNMAPPED_NS (2 * NS_PER_SEC)
#define UNLOAD_MAPPED_NS (60 * NS_PER_SEC)
#define FORGET_NS (1800 * NS_PER_SEC)
#define PARDON_NS (10 * NS_PER_SEC)
#define STALLED_SERVER_SEC 300
#define STALLED_DISK_SEC 10

struct shelf {
	struct library *library;
	struct file *file;
	struct image *images;    /* newest first */
	struct atlas *blanks[2]; /* for samples without an image: [1] says that the file is gone */
	uint64_t used_ns;

	bool is_searching;
	struct finder_request search;
	uint64_t search_ns;
	uint64_t search_key; /* among the failures */
	uint32_t user;       /* whose process brought the latest content */
};

static struct shelf *shelf_new(struct library *library, struct file *file)
{
	CLEANUP_FREE struct shelf *shelf = calloc(1, sizeof(*shelf));

	if (!shelf || registry_add(&library->shelves, file->key, shelf) < 0)
		return NULL;
	shelf->library = library;
	shelf->file = file_ref(file);
	file->shelf = shelf;
	return TAKE_PTR(shelf);
}

static void free_images(struct agents *agents, struct image *image)
{
	for (struct image *older; image; image = older) {
		older = image->older;
		image_free(agents, image);
	}
}

static void shelf_free(struct shelf *shelf)
{
	struct library *library = shelf->library;

	free_images(library->agents, shelf->images);
	for (size_t i = 0; i < ARRAY_SIZE(shelf->blanks); i++)
		agents_retire(library->agents, &shelf->blanks[i]);
	registry_remove(&library->shelves, shelf->file->key);
	shelf->file->shelf = NULL;
	file_unref(shelf->file);
	free(shelf);
}

void library_deinit(struct library *library)
{
	for (size_t i = library->shelves.n; i-- > 0;)
		shelf_free(library->shelves.items[i].object);
	registry_deinit(&library->shelves);
	idmap_deinit(&library->failures);
	idmap_deinit(&library->stalled);
}

/* A server that does not answer stalls its whole mount; a disk has no server to blame. */
static bool has_server(const struct file *file)
{
	return major(file->device) == 0 && file->device != 0;
}

static uint64_t stalled_key(const struct file *file)
{
	return has_server(file) ? file->device : file->key;
}

static void stall(struct shelf *shelf)
{
	struct library *library = shelf->library;
	const struct file *file = shelf->file;
	uint32_t pause_sec = has_server(file) ? STALLED_SERVER_SEC : STALLED_DISK_SEC;

	(void)idmap_put(&library->stalled, stalled_key(file),
	                (uint32_t)(clock_now() / NS_PER_SEC + pause_sec));
	agents_set_aside(
		library->agents, file->path,
		has_server(file)
			? "its file system does not answer, and is left alone for 5 minutes"
			: "it could not be opened in time, and is left alone for 10 seconds");
	if (has_server(file))
		agents_blame(library->agents, shelf->user);
}

static bool is_stalled(const struct library *library, const struct file *file)
{
	return idmap_get(&library->stalled, stalled_key(file)) > clock_now() / NS_PER_SEC;
}

/* For the process of the search, before the children get something that they have not seen. */
static bool admit_user(struct shelf *shelf)
{
	struct library *library = shelf->library;

	if (library->source == LIBRARY_LIVE)
		shelf->user = offenders_identify(&shelf->search.witnesses);
	if (!offenders_is_barred(&library->agents->offenders, shelf->user, clock_now()))
		return true;
	(void)idmap_put(&library->failures, shelf->search_key, STACK_FILE_UNREADABLE);
	return false;
}

static void take_found(struct shelf *shelf, const struct finder_found *found)
{
	struct agents *agents = shelf->library->agents;
	const struct file *file = shelf->file;
	struct image *image = shelf->images;
	uint64_t since_ns = *file->build_id ? 0 : found->valid_since_ns;

	if (!image || !finder_stamp_equal(&image->stamp, &found->stamp)) {
		if (image && !admit_user(shelf))
			return;
		image = image_new(agents, file->path, RESOLVER_ELF);
		if (!image)
			return;
		image->user = shelf->user;
		image->expected_build_id = file->build_id;
		image->stamp = found->stamp;
		image->valid_since_ns = since_ns;
		image->older = shelf->images;
		shelf->images = image;
	}
	image->valid_since_ns = MIN(image->valid_since_ns, since_ns);
	image->checked_ns = file->kind == MAPPING_VDSO || shelf->library->source != LIBRARY_LIVE
	                            ? UINT64_MAX
	                            : shelf->search_ns;

	bool was_posted = !finder_stamp_equal(&found->stamp, &shelf->search.loaded);
	if (was_posted && image->fault == IMAGE_SOUND && image->n_requests == 0)
		image_load(agents, image, &shelf->search, found, 0);
}

static bool on_found(void *context, void *subject, enum worker_outcome outcome, struct cursor reply)
{
	struct shelf *shelf = subject;
	struct library *library = shelf->library;
	struct finder_found found;

	shelf->is_searching = false;
	int r = agents_read_found(outcome, reply, &found);
	if (r == 0) {
		take_found(shelf, &found);
	} else if (r == -ETIMEDOUT) {
		stall(shelf);
	} else if (r != -ECANCELED) {
		(void)idmap_put(&library->failures, shelf->search_key,
		                r == -ENOENT ? STACK_FILE_GONE : STACK_FILE_UNREADABLE);
	}
	return r != -EBADMSG;
}

/* Sends the finder to look at the file. Returns STACK_NONE, or why that would be in vain. */
static enum stack_state search(struct shelf *shelf, const struct seeker *seeker,
                               const struct mapping *mapping, bool needs_file)
{
	struct library *library = shelf->library;
	const struct file *file = shelf->file;
	const uint64_t attempt[] = { seeker->process->pid, mapping->time_ns };
	uint64_t key = library->source != LIBRARY_LIVE
	                       ? file->key
	                       : XXH3_64bits_withSeed(attempt, sizeof(attempt), file->key);
	bool can_be_checked = library->source != LIBRARY_RECORDED_ELSEWHERE && file->inode != 0;

	if (!can_be_checked && !*file->build_id)
		return STACK_FILE_GONE;
	if (idmap_get(&library->failures, key))
		return idmap_get(&library->failures, key);
	if (seeker->impatience != STACK_NONE || shelf->is_searching)
		return seeker->impatience;
	if (is_stalled(library, file))
		return STACK_FILE_UNREADABLE;

	shelf->search = (struct finder_request){
		.type = file->kind == MAPPING_VDSO ? FINDER_VDSO : FINDER_FILE,
		.witnesses = tasks_witnesses(seeker->tasks, seeker->process->pid, seeker->tid),
		.mapping = { mapping->start, mapping->end, file->device,
		             *file->build_id ? 0 : file->inode, mapping->time_ns },
	};
	if (shelf->images && !needs_file)
		shelf->search.loaded = shelf->images->stamp;
	shelf->search_key = key;
	shelf->search_ns = MAX(clock_now(), mapping->time_ns);
	if ((!shelf->images && !admit_user(shelf)) ||
	    agents_ask_finder(library->agents, &shelf->search, file->path, on_found, shelf) < 0)
		return STACK_FILE_UNREADABLE;
	shelf->is_searching = true;
	return STACK_NONE;
}

/* The spot that names the file and nothing else, or an awaited one if there is no cause. */
static struct spot blank_spot(struct shelf *shelf, struct image *image, uint64_t offset,
                              enum stack_state cause)
{
	bool is_gone = cause == STACK_FILE_GONE;
	struct atlas **blank = &shelf->blanks[is_gone];

	if (cause == STACK_NONE)
		return (struct spot){ 0 };
	if (image && image->atlas)
		return spot_unknown(image->atlas, cause);
	if (!*blank)
		*blank = atlas_new(&(struct profile_file){ .path = shelf->file->path,
		                                           .build_id = shelf->file->build_id,
		                                           .is_gone = is_gone });

	/* Offsets are all that tells the code of a gone file apart, as in another machine's
	 * recording. */
	struct spot spot = spot_unknown(*blank, cause);
	if (*blank && is_gone) {
		(*blank)->unknown.has_addresses = true;
		spot.site.offset = offset;
		spot.site.key += offset;
	}
	return spot;
}

/* The atlas has no answer yet. Returns STACK_NONE if one is on its way, or else why not. */
static enum stack_state ask_image(struct shelf *shelf, struct image *image,
                                  const struct seeker *seeker, const struct mapping *mapping,
                                  uint64_t offset)
{
	struct agents *agents = shelf->library->agents;

	if (image->fault == IMAGE_NOT_ELF)
		return STACK_NO_RULE;
	if (image->fault != IMAGE_SOUND)
		return image->fault == IMAGE_SET_ASIDE ? STACK_FILE_UNREADABLE : STACK_FILE_GONE;
	if (image_is_loaded(agents, image) || image->n_requests > 0) {
		if (seeker->impatience == STACK_NONE)
			image_want(agents, image, offset);
		return seeker->impatience;
	}
	return image == shelf->images ? search(shelf, seeker, mapping, true) : STACK_FILE_GONE;
}

struct spot library_find(struct library *library, const struct seeker *seeker,
                         const struct mapping *mapping, uint64_t address)
{
	uint64_t offset = address - mapping->start + mapping->offset;
	struct shelf *shelf = mapping->file->shelf;

	if (!shelf && !(shelf = shelf_new(library, mapping->file)))
		return (struct spot){ .cause = STACK_QUEUE_FULL };
	shelf->used_ns = seeker->time_ns;

	struct image *image = shelf->images;
	while (image &&
	       (mapping->time_ns > image->checked_ns || seeker->time_ns < image->valid_since_ns))
		image = image->older;
	if (!image && shelf->images && mapping->time_ns <= shelf->images->checked_ns)
		return blank_spot(shelf, NULL, offset, STACK_FILE_GONE);
	if (!image)
		return blank_spot(shelf, NULL, offset, search(shelf, seeker, mapping, false));

	image->used_ns = seeker->time_ns;
	struct spot spot = { .atlas = image->atlas };
	if (spot.atlas && (spot.rule = atlas_find(spot.atlas, offset, &spot.site)))
		return spot;
	return blank_spot(shelf, image, offset, ask_image(shelf, image, seeker, mapping, offset));
}

static bool shelf_is_busy(const struct shelf *shelf)
{
	for (const struct image *image = shelf->images; image; image = image->older)
		if (image_is_busy(image))
			return true;
	return shelf->is_searching;
}

/* What the shelves that were used more lately take up. */
struct usage {
	size_t n_shelves;
	size_t n_loaded;
	size_t size_bytes;
};

static void shelf_tidy(struct shelf *shelf, uint64_t now_ns, size_t budget_bytes,
                       struct usage *usage)
{
	struct agents *agents = shelf->library->agents;
	uint64_t unload_ns = shelf->file->n_refs > 1 ? UNLOAD_MAPPED_NS : UNLOAD_UNMAPPED_NS;
	size_t n_versions = 0;

	if (++usage->n_shelves > MAX_SHELVES || shelf->used_ns + FORGET_NS < now_ns) {
		if (!shelf_is_busy(shelf))
			shelf_free(shelf);
		return;
	}
	for (struct image *image = shelf->images; image; image = image->older) {
		if (++n_versions == MAX_VERSIONS && !shelf_is_busy(shelf))
			free_images(agents, TAKE_PTR(image->older));

		/* A recording has a clock of its own, on which a pardon could come at once. */
		if (shelf->library->source == LIBRARY_LIVE)
			image_pardon(image, now_ns);
		usage->n_loaded += image_is_loaded(agents, image);
		if (!image_is_busy(image) &&
		    (usage->n_loaded > MAX_LOADED || image->used_ns + unload_ns < now_ns))
			image_unload(agents, image);

		size_t size_bytes = image->atlas ? atlas_size_bytes(image->atlas) : 0;
		if (usage->size_bytes + size_bytes <= budget_bytes)
			usage->size_bytes += size_bytes;
		else if (image->atlas && image->atlas->n_spans > 0)
			image_forget(agents, image);
	}
}

static int compare_latest_first(const void *a, const void *b)
{
	return COMPARE((*(struct shelf *const *)b)->used_ns, (*(struct shelf *const *)a)->used_ns);
}

void library_tidy(struct library *library, uint64_t now_ns, size_t budget_bytes)
{
	CLEANUP_ARRAY ARRAY(struct shelf *) shelves = { 0 };
	struct usage usage = { 0 };

	if (now_ns >= library->next_pardon_ns) {
		library->next_pardon_ns = now_ns + PARDON_NS;
		idmap_deinit(&library->failures);
	}
	ARRAY_FOREACH(entry, &library->shelves)
		(void)array_push(&shelves, (struct shelf *)entry->object);
	array_sort(&shelves, compare_latest_first);
	ARRAY_FOREACH(shelf, &shelves)
		shelf_tidy(*shelf, now_ns, budget_bytes, &usage);
}
