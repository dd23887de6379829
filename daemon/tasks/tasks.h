/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * The machine's processes and threads, as they are at the time of the latest record. Records come
 * in time order, so a sample finds them as they were when it was taken.
 */

#include "common/resolver/finder/protocol.h"
#include "daemon/tasks/process.h"

struct tasks;

/* A program's registers, stack and mappings as they were when it called execve(). */
struct exec_call {
	struct record_sample sample;
	struct space *space;
};

/* What a sample's process is to it. The pointers are borrowed until the next record. */
struct task {
	uint32_t tid;
	uint32_t marks;
	bool has_exited;
	const char *thread_name; /* TASK_NAME_BYTES of it */
	struct persona *persona;
	struct space *space;
	const struct exec_call *exec_call; /* NULL, unless the caller knows of one */
};

/* Without `is_live`, the records come from a file, and /proc has nothing to do with them. */
int tasks_new(bool is_live, struct tasks **ret, struct error *err);

/* Every reference to its spaces, personas and files has been dropped before. */
void tasks_free(struct tasks *tasks);
DEFINE_CLEANUP(struct tasks *, tasks_free);

/* Follows a fork, an exec, a new name, a mapping, an exit, a new cgroup, or a loss. */
void tasks_track(struct tasks *tasks, const struct record *record);

/* Says that there is a gap in the records. All is then read from /proc again, when needed. */
void tasks_doubt(struct tasks *tasks);

/* Forgets the tasks that ended a while before the records' time. */
void tasks_expire(struct tasks *tasks, uint64_t now_ns);

/* Never fails: a task for which there is no room is "[other]". */
void tasks_identify(struct tasks *tasks, const struct record *sample, struct task *ret);

/* For a sample that belongs to no process. */
enum stand_in {
	STAND_IN_SWAPPER, /* interrupt work on an idle CPU */
	STAND_IN_EXITED,  /* the last steps of a task that has already been reaped */
	STAND_IN_OUTSIDE, /* a process outside profd's pid namespace */
	STAND_IN_OTHER,
	N_STAND_INS
};

void tasks_stand_in(struct tasks *tasks, enum stand_in who, struct task *ret);

/* The marks of a sample's process, at less cost than identifying it. */
uint32_t tasks_marks(struct tasks *tasks, uint32_t pid);

/* A process's mappings, or NULL. Borrowed until the next record. */
struct space *tasks_space(const struct tasks *tasks, uint32_t pid);

bool tasks_is_or_is_child(struct tasks *tasks, uint32_t pid, uint32_t parent_pid);

/* Marks processes, each given by any of its threads, and their descendants, present and future. */
int tasks_mark_trees(struct tasks *tasks, const uint32_t *tids, size_t n_tids, uint32_t mark,
                     struct error *err);

/* Marks the programs that a process starts from now on, from their exec, and their descendants. */
int tasks_mark_programs(struct tasks *tasks, uint32_t pid, uint32_t mark, struct error *err);
void tasks_unmark(struct tasks *tasks, uint32_t mark);

/* Whether a process with this mark is still known. */
bool tasks_have_mark(const struct tasks *tasks, uint32_t mark);

/* Discovers all processes, and visits the unread origin of each with the mark, or of all for 0. */
void tasks_visit_origins(struct tasks *tasks, uint32_t mark,
                         void (*visit)(void *context, struct origin *origin), void *context);

struct task_id {
	uint32_t pid;
	uint32_t tid;
};

struct task_ids {
	ARRAY_MEMBERS(struct task_id);
};

/* Discovers all processes, and adds the leader of each with the mark, or of all for 0. */
int tasks_list(struct tasks *tasks, uint32_t mark, struct task_ids *ret);

struct finder_witnesses tasks_witnesses(const struct tasks *tasks, uint32_t pid, uint32_t tid);
struct files *tasks_files(struct tasks *tasks);
