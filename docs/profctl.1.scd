profctl(1)

# NAME

profctl - control the system-wide profiler, and read what it has sampled

# SYNOPSIS

*profctl* _COMMAND_ [_OPTIONS_]

*profctl* [_COMMAND_] *--help*

*profctl* *-V*|*--version*

# DESCRIPTION

*profd*(8) always samples the whole machine, in the session *default*. profctl
reads that history, starts other sessions for a closer look, and records single
commands without the service.

Controlling sessions needs root. Reading them needs root or the group *profd*,
and works while profd is down. Reading a file needs neither.

Data goes to standard output; warnings and progress go to standard error. Binary
data is never written to a terminal. All text is valid UTF-8: bytes that are
not, and control characters, appear as \\xNN.

A long option may be shortened while no other starts the same way. Scripts should
spell it out, since later releases may add options.

# COMMANDS THAT SAMPLE

## start

Starts a session in the running profd, and prints its name once it is sampling.
It takes the options of *SAMPLING* and *TARGETS*.

*-n*, *--name* _NAME_
	What to call it, instead of s1, s2 and so on.

## stop [SESSION]

Stops a session, and returns once all its samples can be read. The data stays.
Without a name it takes the session that reading would, but never *default*.

*--session* _NAME_
	The session, instead of the operand; also in *reset*, *remove* and *status*.

## reset SESSION

Deletes a session's data. A running session goes on from zero.

## remove SESSION

Deletes a stopped session.

## status [SESSION]

Shows sessions, events, losses, why stacks were cut, and what profd itself costs.

## record -o FILE [[--] COMMAND...]

Samples into a file, without the service: the command and its children, or else
the target until Ctrl-C or the end of *--duration*. It takes the options of
*SAMPLING* and *TARGETS*.

*-q*, *--quiet*
	Print no summary.

## stat [[--] COMMAND...]

Counts events without sampling, and without the service. It takes the options of
*TARGETS*, and *--events*, *--duration* and *--strict* of *SAMPLING*.

*-I*, *--interval* _DURATION_
	Also print the counts of each such time.

*-A*, *--per-cpu*
	Also print the counts of each CPU.

## import PERF_DATA -o FILE

Converts a recording of *perf-record*(1), or standard input for *-*.

*-i*, *--input* _PERF_DATA_
	The recording, instead of the operand.

*-q*, *--quiet*
	Print no summary.

## events [WORD...]

Lists the events that this machine can count, or those that match every word.

*-a*, *--all*
	Also those that it cannot count, and why.

## doctor

Checks the PMU, privileges, the kernel's settings and the service, and says how
to mend what is wrong. It changes nothing.

# COMMANDS THAT READ

All of them take the options of *SELECTION*.

## snapshot

Prints the totals of each event by CPU, process, DSO and function, as JSON.

## report

Ranks what was running. SELF is the share that was sampled in a row's own code;
TOTAL includes what that code called.

*-s*, *--by* _KEY_,...
	One row for each *process*, *comm*, *exe*, *thread*, *unit*, *cgroup*,
	*container*, *pod*, *cpu*, *host*, *dso*, *function*, *address* or *line*. The
	default is *comm,function*.

*--sort* *self*|*total*
	What ranks the rows.

*-g*, *--tree*
	Show who calls what, from the roots down.

*--callers* _FUNCTION_
	Show who calls this function, up to the roots.

*--min-percent* _PERCENT_
	Leave smaller branches out of a tree (0.5).

*--calls*
	Count and time what *--trace-calls* recorded.

*-b*, *--branches*
	Rank the recorded branches.

*--lines*
	Look up source lines and inlined functions.

*-k*, *--vmlinux* _FILE_
	Take the kernel's names and lines from this image.

## top

Ranks what is running, live. Without a terminal it prints one table.

*-s*, *--by* _KEY_,...
	The rows at the start, as in *report*. The default is *process*.

*--sort* *self*|*total*
	What ranks the rows.

*-w*, *--window* _DURATION_
	Always show the latest _DURATION_.

*-d*, *--interval* _DURATION_
	Read again this often (2s).

*--once*
	Print one table, even on a terminal.

Enter opens a row: a process's DSOs, their functions, then their callers. Esc
goes back. *p*, *u*, *d* and *f* show processes, units, DSOs and functions. */*
filters, *s* sorts by the next event, *t* by TOTAL or SELF, Space pauses, *?*
lists the keys, and *q* quits.

## annotate FUNCTION

Shows a function's source lines, with their shares. _FUNCTION_ may be a pattern.

*--asm*
	Show instructions, which need no debug information.

*--context* _N_
	Lines to show around each that has samples (3).

*-k*, *--vmlinux* _FILE_
	Take the kernel's lines and code from this image.

## export

Writes the selected samples, and no name of any others, for another tool.

*-f*, *--format* _FORMAT_
	Without it, the ending of *-o* _FILE_ chooses.

	*folded* (.folded): one line for each stack, for flame graph tools++
*html* (.html): a flame graph and timeline that work offline++
*json* (.json): the document of *snapshot*++
*pprof* (.pprof, .pb.gz): for *go tool pprof* and others++
*sqlite* (.sqlite, .db): a database in Linux perf's schema++
*csv* (.csv): a table for a spreadsheet++
*prometheus* (.prom): for node_exporter's text file collector++
*profd* (.profd): a profile, for *--input* on any machine

*-s*, *--by* _KEY_,...
	The columns of *csv* (process,unit,function), or the labels of *pprof*
	(comm,unit).

*--limit* _N_
	In *json*, *csv* and *pprof*, fold what is beyond _N_ rows or stacks
	into [other].

*--lines*
	Look up source lines and inlined functions.

*-k*, *--vmlinux* _FILE_
	Take the kernel's names and lines from this image.

## history

Shows what is stored, and the load over time with whoever was busiest.

*--by* _KEY_,...
	Name the busiest by these keys, instead of *comm*.

*--step* _DURATION_
	The length of a step, if the data allows it.

## diff BEFORE AFTER

Shows what changed, per second of each side, and whether sampling noise explains
it. A side is a file, a session, or a range _TIME_*..*_TIME_.

*--by* _KEY_,...
	Compare by these keys, instead of *function*.

*--fail-above* _PERCENT_
	Exit with 3 if the total grew significantly, and by more than this.

*-f*, *--format* *table*|*json*|*html*
	*html* draws a differential flame graph.

# SAMPLING

*-e*, *--events* _LIST_
	What to sample (cycles); see *EVENTS*.

*-F*, *--frequency* _HZ_
	Samples a second, for the events that have no rate (299).

*-c*, *--period* _N_
	One sample every _N_ occurrences instead.

*-d*, *--duration* _DURATION_
	Stop after this long, such as *500ms*, *30s* or *5m*. A bare number is seconds.

*--stacks* *dwarf*|*fp*|*none*
	*dwarf*, the default, needs no frame pointers. *fp* costs less.

*-g*, *--call-graph* *dwarf*[,_SIZE_]|*fp*[,_DEPTH_]
	As in perf. *-g* takes no value and changes nothing: stacks are on anyway.

*--stack-bytes* _SIZE_
	How much of each stack is copied to unwind it (32K).

*--max-depth* _N_
	The most frames in a stack (1024).

*-b*, *--branches*
	Record the hardware's last branches with each sample.

*--trace-calls* _FILE_*:*_GLOB_
	Record every call and return of the matching functions. This slows them in
	every process that maps _FILE_, and a C++ exception or Rust panic that
	passes through one aborts the program.

*--strict*
	Fail rather than fall back, lower a rate or leave an event out.

# TARGETS

Without one, the target is the command and its children, or else the machine.

*-p*, *--pid* _PID_,...
	These processes, with their threads and children.

*--unit* _UNIT_
	A systemd unit.

*-G*, *--cgroup* _PATH_
	A cgroup, with all below it.

*-C*, *--cpus* _LIST_
	Whatever runs on these CPUs, such as 0-3,8.

*-a*, *--all*
	The whole machine, also while a command runs.

# EVENTS

```
cycles   cache-misses:u   cycles:P@f997   page-faults@1
r003c    cpu/event=0x3c,umask=0/   sched:sched_switch
mem:0x404028:w   {cycles,instructions}   cycles:100000:0:1:1
```

*@N* is a period and *@fN* a frequency. *:u* and *:k* choose user or kernel
code. *:p* to *:ppp* ask for that precision, and *:P* for the highest. Braces make
a group that is scheduled together. The last form is OProfile's. Without a PMU,
*cycles* falls back to *cpu-clock*, and other hardware events are left out, each
with a warning.

*off-cpu* is the time that the threads of a target wait, in nanoseconds. Its
stacks end in *[blocked]* or *[preempted]*. It needs a command, *--pid*, *--unit*
or *--cgroup*. Every wait is timed, and up to 2000 a second on each CPU get a
stack of their own; *off-cpu@fN* sets that number, and *off-cpu@1* asks for
all. With a clock in the same session, the reading commands take
*--event wall-clock*, which is running and waiting together.

# SELECTION

*--session* _NAME_
	Read this session. The default is *PROFD_SESSION*; or the newest session
	that was started without *--name*, if it runs or stopped in the last ten
	minutes, and the range does not reach before its start; or *default*.

*-i*, *--input* _FILE_
	Read a file instead, or standard input for *-*. It may be repeated.

*--since* _TIME_, *--until* _TIME_
	A range, which includes its start and not its end. Without them it is the
	last 60 seconds of *default*, and the whole of anything else. A time is a
	duration ago (*500ms*, *30s*, *5m*, *2h*, *1d*), *03:12*, *yesterday 03:12*,
	*2026-12-25 03:12*, RFC 3339, *@*_UNIXTIME_ or *now*. It is local unless it has
	a zone.

The filters take lists, with commas. In names, \* matches any text, and ? one
character.

*-e*, *--events* _LIST_
	Only these events, by name or as requested. *--event* is the same.

*-p*, *--pid* _LIST_, *-t*, *--tid* _LIST_
	Only these processes, or threads.

*--comm* _LIST_
	Only processes that had these names at the time.

*--unit* _LIST_, *--cgroup* _LIST_
	Only these systemd units, or these cgroups and all below them.

*--container* _LIST_, *--pod* _LIST_
	Only containers whose ids start like these (*containerd://* or the like may
	come first), or Kubernetes pods: _NAME_, _NAMESPACE_/_NAME_, a pattern such as
	*prod/\**, or the start of a UID.

*--dso* _LIST_
	Only samples that were taken in these files, by path or name.

*-C*, *--cpus* _LIST_
	Only these CPUs.

# OUTPUT

*-o*, *--output* _FILE_
	Write to _FILE_, which appears whole or not at all. *-* is standard output.

*--json*
	Print JSON instead of a table.

*--limit* _N_
	Print at most _N_ rows; 0 for all.

*--no-pager*
	Do not show a long table in the pager.

# ENVIRONMENT

*PROFD_RUNTIME_DIR*, *PROFD_STATE_DIR*, *PROFD_CACHE_DIR*
	The folders of *profd*(8), if they are not the usual ones.

*PROFD_SESSION*
	The session that is meant when none is named.

*DEBUGINFOD_URLS*
	Servers to ask for debug files, when source lines are wanted.

*PAGER*, *NO_COLOR*
	The pager, or none if it is empty; and no styles in tables.

*TMPDIR*
	Where an SQLite database is built before it goes to a pipe.

# EXIT STATUS

*0*
	Done, even if the answer is empty.

*1*
	Failed, or no profd answers.

*2*
	Wrong usage.

*3*
	*diff --fail-above* was passed.

*record* and *stat* with a command return that command's status.

# EXAMPLES

Find out what last night's spike was:

```
profctl history --since 'yesterday 22:00'
profctl report --since 03:10 --until 03:15 --by unit
profctl export --since 03:10 --until 03:15 -o spike.html
```

Look closer at one service:

```
profctl start --events cycles,cache-misses --unit redis.service
profctl top
profctl stop
```

Profile a command, and compare it with an earlier run:

```
profctl record -o new.profd -- ./bench
profctl diff old.profd new.profd
```

# SEE ALSO

*profd*(8), *profd.conf*(5), *profd-exporter*(8), *perf*(1)
