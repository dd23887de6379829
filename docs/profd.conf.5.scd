profd.conf(5)

# NAME

profd.conf - configuration of the system-wide profiler

# SYNOPSIS

_/etc/profd.conf_

# DESCRIPTION

*profd*(8) reads this file when it starts, if there is one. Every key is optional.

The file has *[sections]* and lines of _key_ *=* _value_. Letter case, indentation
and quotes around a value do not matter. A comment starts with *#* or *;* at the
start of a line or after a space; in *events*, only with *#*. A key may be set
only once.

Sizes are bytes, or have a unit, which is a power of 1024: *64K*, *1.5 GB*, *1GiB*.
Durations need a unit: *90m*, *1d 12h*, *7 days*.

# [default]

The session that always runs.

*events* (cpu-clock@f49)
	What it samples; see *EVENTS* in *profctl*(1). An event without a rate runs
	at 299 Hz.

*stacks* (dwarf)
	*dwarf* needs no frame pointers, *fp* costs less, and *none* keeps only the
	leaf.

*stack-bytes* (32K)
	How much of the stack is copied with each sample for *dwarf*, up to 64K.
	Raise it if *profctl status* shows many stacks cut by *copy-limit*.

*max-depth* (1024)
	The most frames in a stack, up to 8192.

# [daemon]

*max-frequency* (10kHz)
	The highest rate of any event in any session, per CPU. A higher one is
	lowered, with a warning.

# [store]

*retention* (7d)
	How long the history of *default* is kept.

*size* (1GiB)
	The most disk space for all sessions. The oldest history goes first.

# EXIT STATUS

An unknown key or a bad value stops profd from starting, with the line and the
cause. *profd --check-config* starts nothing, and exits with *0* if the file is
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

# SEE ALSO

*profd*(8), *profctl*(1)
