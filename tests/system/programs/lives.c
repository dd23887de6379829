/* SPDX-License-Identifier: Apache-2.0 */
/* lives MS SCENE [PROGRAM]: what can become of a process and its file while it is sampled. */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

static char **arguments;

FRAME void leaf(long ms)
{
	spin(ms);
}

static void run_program(void)
{
	CHECK(execl(arguments[3], arguments[3], arguments[1], NULL) == 0);
}

static void reap(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

FRAME void deletes_itself(long ms)
{
	CHECK(unlink(arguments[0]) == 0);
	leaf(ms);
}

FRAME void replaces_itself(long ms)
{
	CHECK(rename(arguments[3], arguments[0]) == 0);
	leaf(ms);
}

FRAME void moves_itself(long ms)
{
	CHECK(rename(arguments[0], "moved") == 0);
	leaf(ms);
}

/* As a service does that confines itself once it has loaded its libraries. */
FRAME void confines_itself(long ms)
{
	CHECK(chroot(".") == 0 && setgid(65534) == 0 && setuid(65534) == 0);
	leaf(ms);
}

FRAME void execs(long ms)
{
	leaf(ms);
	run_program();
}

FRAME void *exec_thread(void *unused)
{
	run_program();
	return NULL;
}

FRAME void execs_from_thread(long ms)
{
	pthread_t id;

	leaf(ms);
	CHECK(pthread_create(&id, NULL, exec_thread, NULL) == 0);
	pause();
}

FRAME void execs_from_memory(long ms)
{
	int fd = memfd_create("program", MFD_CLOEXEC);
	char *words[] = { "program", arguments[1], NULL };

	CHECK(sendfile(fd, open(arguments[3], O_RDONLY), NULL, 1 << 30) > 0);
	CHECK(unlink(arguments[3]) == 0);
	CHECK(fexecve(fd, words, environ) == 0);
}

FRAME void *survivor(void *leader)
{
	CHECK(pthread_join((pthread_t)leader, NULL) == 0);
	hold();
	leaf(atol(arguments[1]));
	exit(0);
}

FRAME void outlives_its_leader(long ms)
{
	pthread_t id;

	CHECK(unlink(arguments[0]) == 0);
	CHECK(pthread_create(&id, NULL, survivor, (void *)pthread_self()) == 0);
	pthread_exit(NULL);
}

/* The child has the parent's mappings without a record of its own, and outlives the parent. */
FRAME void daemonizes(long ms)
{
	if (fork() == 0)
		leaf(ms);
}

FRAME void forks_briefly(long n_children)
{
	for (long i = 0; i < n_children; i++) {
		pid_t child = fork();

		if (child == 0)
			_exit(0);
		reap(child);
	}
}

/* Prints the pid that a child had, and then another program. */
FRAME void reuses_a_pid(long ms)
{
	pid_t pid = fork();

	if (pid == 0) {
		leaf(ms);
		_exit(0);
	}
	reap(pid);

	struct clone_args clone = { .exit_signal = SIGCHLD,
		                    .set_tid = (unsigned long)&pid,
		                    .set_tid_size = 1 };
	pid_t again = syscall(SYS_clone3, &clone, sizeof(clone));
	if (again == 0)
		run_program();
	reap(again);
	printf("%d\n", pid);
}

FRAME void takes_a_name(long ms)
{
	CHECK(prctl(PR_SET_NAME, arguments[3]) == 0);
	leaf(ms);
}

int main(int argc, char **argv)
{
	arguments = argv;
	SCENE(deletes_itself);
	SCENE(replaces_itself);
	SCENE(moves_itself);
	SCENE(confines_itself);
	SCENE(execs);
	SCENE(execs_from_thread);
	SCENE(execs_from_memory);
	SCENE(outlives_its_leader);
	SCENE(daemonizes);
	SCENE(forks_briefly);
	SCENE(reuses_a_pid);
	SCENE(takes_a_name);
	return 2;
}
