/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/sampler/closer.h"

#include <fcntl.h>
#include <pthread.h>

#include "common/macro.h"

#define STACK_BYTES (256 * KIB)

DEFINE_DEINIT(pthread_attr_t, pthread_attr_destroy);

static void close_all(struct closer_fds *fds)
{
	ARRAY_FOREACH(fd, fds)
		fd_close(fd);
	array_deinit(fds);
}

static void *run(void *fds)
{
	close_all(fds);
	free(fds);
	return NULL;
}

void closer_add_copy(struct closer_fds *fds, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy >= 0 && array_push(fds, copy) < 0)
		fd_close(&copy);
}

void closer_start(struct closer_fds *fds)
{
	CLEANUP(pthread_attr_destroy) pthread_attr_t attributes;
	struct closer_fds *taken = fds->n > 0 ? malloc(sizeof(*taken)) : NULL;
	pthread_t thread;

	(void)pthread_attr_init(&attributes);
	(void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	(void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (taken)
		*taken = *fds;
	if (taken && pthread_create(&thread, &attributes, run, taken) == 0) {
		*fds = (struct closer_fds){ 0 };
		return;
	}
	free(taken);
	close_all(fds);
}
