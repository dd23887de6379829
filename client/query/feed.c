/* SPDX-License-Identifier: Apache-2.0 */
#include "client/query/feed.h"

#include <sys/stat.h>

#include "common/folders.h"

static void close_current(struct feed *feed)
{
	feed->done_bytes = feed_position(feed);
	profile_reader_free(TAKE_PTR(feed->reader));
	if (feed->file)
		(void)fclose(TAKE_PTR(feed->file));
}

void feed_deinit(struct feed *feed)
{
	close_current(feed);
	catalog_segments_deinit(&feed->segments);
}

static bool is_pipe(const char *path)
{
	return strcmp(path, "-") == 0;
}

/* Files are opened one at a time, but a missing one is reported before any is read. */
int feed_open_files(struct feed *feed, const struct option_list *paths, struct profile_range range,
                    struct warnings *warnings, struct error *err)
{
	bool is_known = true;

	*feed = (struct feed){ .paths = paths, .range = range, .warnings = warnings };
	ARRAY_FOREACH(path, paths) {
		struct stat status;

		if (is_pipe(*path) && isatty(STDIN_FILENO))
			return error_set(err, -ENOTTY,
			                 "standard input is a terminal, not a profile");
		if ((is_pipe(*path) ? fstat(STDIN_FILENO, &status) : stat(*path, &status)) < 0)
			return error_system(err, error_last(), "cannot read %s", *path);
		is_known &= S_ISREG(status.st_mode);
		feed->total_bytes += (uint64_t)status.st_size;
	}
	if (!is_known)
		feed->total_bytes = 0;
	return 0;
}

int feed_open_session(struct feed *feed, const char *session, struct profile_range range,
                      struct warnings *warnings, struct error *err)
{
	*feed = (struct feed){ .range = range, .warnings = warnings };

	int r = catalog_open_segments(folders_state(), session, range, &feed->segments, err);
	feed->total_bytes = feed->segments.size_bytes;
	return r;
}

static int open_next(struct feed *feed, struct error *err)
{
	struct profile_source source = { .fd = STDIN_FILENO, .name = "standard input" };
	size_t index = feed->n_opened++;

	if (!feed->paths) {
		source = feed->segments.items[index].source;
	} else if (!is_pipe(feed->paths->items[index])) {
		source.name = feed->paths->items[index];
		feed->file = fopen(source.name, "re");
		if (!feed->file)
			return error_system(err, error_last(), "cannot read %s", source.name);
		source.fd = fileno(feed->file);
	}
	return profile_reader_new(&source, feed->range, feed->warnings, &feed->reader, err);
}

int feed_next(struct feed *feed, struct profile_batch *ret, struct error *err)
{
	size_t n_sources = feed->paths ? feed->paths->n : feed->segments.n;

	for (;;) {
		int r = feed->reader ? profile_reader_next(feed->reader, ret, err) : 0;
		if (r != 0)
			return r;

		close_current(feed);
		if (feed->n_opened == n_sources)
			return 0;
		r = open_next(feed, err);
		if (r < 0)
			return r;
	}
}

uint64_t feed_position(const struct feed *feed)
{
	return feed->done_bytes + (feed->reader ? profile_reader_position(feed->reader) : 0);
}
