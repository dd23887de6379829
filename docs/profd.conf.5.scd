profd.conf(5)

# NAME

profd.conf - configuration of the system-wide profiler

# SYNOPSIS

_/etc/profd.conf_

# DESCRIPTION

*profd*(8) reads this file, if there is one, when it starts and on *SIGHUP*. Every
key is optional.

The file has *[sections]* and lines of _key_ *=* _value_. Letter case, indentation
and quotes around a value do not matter. A comment starts with *#* or *;* at the
start of a line or after a space; in *events*, only with *#*; and not within
quotes. A key may be set only once.

Sizes are bytes, or have a unit, which is a power of 1024: *64K*, *1.5 GB*, *1GiB*.
Durations need a unit: *90m*, *1d 12h*, *7 days*.

# [default]

The session that always runs.

*events* (cpu-clock@f49)
	What it samples; see *EVENTS* in *profctl*(1). An event without a rate runs
	at 49 Hz.

*stacks* (dwarf)
	*dwarf* needs no frame pointers, *fp* costs less, and *none* keeps only the
	leaf.

*stack-bytes* (32K)
	How much of the stack is copied with each sample for *dwarf*, up to 64K.
	Raise it if *profctl status* shows many stacks cut by *copy-limit*.

*max-depth* (1024)
	The most frames in a stack, up to 8192.

# [session NAME]

One more session that always runs, to be read with *--session* _NAME_. There may be
15. Each takes the keys of *[default]*, with the same usual values, and those
below. One that this machine cannot run is left out, with a warning.

*unit* (none)
	Sample only this systemd unit. It need not be running yet.

*cgroup* (none)
	Or only this cgroup, with all below it.

*cpus* (all)
	Sample only what runs on these CPUs, such as *0-3,8*.

# [daemon]

*max-frequency* (10kHz)
	The highest rate of any event in any session, per CPU. A higher one is
	lowered, with a warning.

# [store]

*retention* (7d)
	How long the history of the sessions in this file is kept.

*size* (1GiB)
	The most disk space for all sessions. The oldest history goes first.

# [labels]

Up to 64 names and values that describe this host in what is stored and exported.
A name is up to 64 letters, digits and underscores, and is made lower case. A value
is up to 256 bytes of UTF-8.

# EXIT STATUS

An unknown key or a bad value stops profd from starting or reloading, with the
line and the cause. *profd --check-config* starts nothing, and exits with *0* if the file is
good, or *1* if it is not.

# EXAMPLES

Sample hardware events all the time, and keep a month:

```
[default]
events = cycles@f49, cache-misses@f19

[store]
retention = 30d
size = 4G
```

Watch one service closely, and say where the host is:

```
[session web]
unit = nginx.service
events = cpu-clock@f199, page-faults@100

[labels]
region = eu-west
```

# SEE ALSO

*profd*(8), *profctl*(1)
