profd-exporter(8)

# NAME

profd-exporter - serve profd's metrics, profiles and flame graph over HTTP

# SYNOPSIS

*profd-exporter* [*--listen* _HOST_:_PORT_] [_OPTIONS_]

# DESCRIPTION

profd-exporter serves what *profd*(8) has sampled. It only reads, needs no
privilege but the group *profd*, stays in the foreground, and finds profd again
after a restart.

*Without a token, every local user can read through it* the names, files and
functions of every process.

# PATHS

*/metrics*
	Counters for Prometheus: CPU time and other events of the session *default*
	by process name and unit, and by file of code; and profd's health.

*/debug/pprof/profile*
	With *seconds*=_N_, the next _N_ seconds as a pprof profile, for Parca and
	Grafana Alloy. *since* and *until* give the past, and *by* the labels. Rare
	stacks are folded to fit 16,000 samples and 4 MiB, unless *limit* is given.

*/snapshot*
	The document of *profctl snapshot*. It also takes *limit*.

*/*
	A timeline of the stored history, and the flame graph of any range in it.

*/healthz*
	Status 200 while profd is sampling, and otherwise 503 with the cause.

All but the last take the selection options of *profctl*(1) as parameters, except
*input*. The session is *default* unless *session* names another. A wrong
parameter gets status 400, with the cause.

# OPTIONS

*-l*, *--listen* _HOST_:_PORT_
	Listen there, instead of on 127.0.0.1:7360. Write an IPv6 address in
	brackets, and leave out _HOST_ for every address. Port 0 takes a free one. An
	address other than loopback needs TLS and a token, or *--insecure*. Sockets
	that systemd passes take the place of this option, under the same rule.

*--tls-cert* _FILE_, *--tls-key* _FILE_
	Speak HTTPS, with this certificate chain and private key in PEM.

*--token-file* _FILE_
	Answer only requests that bear the word in _FILE_, as a bearer token or as
	the password of any user.

*--insecure*
	Listen on any address without TLS or a token.

*--allow-host* _NAME_
	On loopback, the Host header must be localhost or a loopback address. This
	adds the name that a proxy passes on. It may be repeated.

*--max-series* _N_
	Give at most _N_ series (2000) by process or file of code. The rest count as
	\[other].

*--max-connections* _N_
	Beyond _N_ connections (256), close the one that has been idle or slow for
	longest. A quarter of them may wait for queries.

*--max-seconds* _TIME_
	Refuse a longer *seconds* (5m).

*--max-queries* _N_
	Run _N_ queries at once (2), and one more for *seconds*. Others wait. Every
	request is a query, but for */healthz* and a plain */metrics*.

*--query-memory* _SIZE_
	Fail a query that needs more memory (256M).

*--query-timeout* _TIME_
	Fail a query that waits and runs for longer (1m).

*-h*, *--help*
	Print a summary of the options.

*-V*, *--version*
	Print the version.

# ENVIRONMENT

*PROFD_RUNTIME_DIR*, *PROFD_STATE_DIR*
	As for *profd*(8).

# EXIT STATUS

*0*
	SIGTERM or SIGINT asked it to stop.

*1*
	It could not start or go on.

*2*
	Wrong usage, or an address that needs TLS and a token.

# EXAMPLES

```
systemctl enable --now profd-exporter.socket
curl localhost:7360/metrics
go tool pprof 'localhost:7360/debug/pprof/profile?since=10m&unit=redis'
```

For scrapers on other hosts:

```
openssl rand -hex 32 > token
profd-exporter --listen :7360 --token-file token \\
    --tls-cert cert.pem --tls-key key.pem
```

# SEE ALSO

*profd*(8), *profctl*(1)
