/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/*
 * Learns from /proc about the tasks that no record has told of: those older than the tracking
 * event, and all of them after records were lost. Only files that cannot block are read here;
 * mappings are left to the finder, through each process's origin.
 */

#include "daemon/tasks/process.h"

/*
 * Brings a process up to `epoch`, adding it and its unknown ancestors. One that has already gone
 * is added without a name. Returns NULL only if there is no room.
 */
struct process *discover_process(struct processes *processes, uint32_t pid, uint32_t epoch);

/* Discovers every process in /proc. */
void discover_all(struct processes *processes, uint32_t epoch);

/* Returns false if the thread has gone. Leaves `ret` alone unless it could read the name. */
bool discover_name(uint32_t tid, char ret[static TASK_NAME_BYTES]);

/* The process that a thread belongs to, or 0. */
uint32_t discover_pid(uint32_t tid);

/* Whether any thread of the process is left, or may be. */
bool discover_is_alive(uint32_t pid);
