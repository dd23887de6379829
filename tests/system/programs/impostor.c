/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Stands in for profd's resolver or finder, and treats each request as -DMANNER=NAME says. SELF
 * is its own path. With -DREAL=PATH, it first puts the real program back there.
 */
#include <sys/socket.h>

#include "workload.h"

#define SOCKET_FD 3

static char packet[100000];

static void reply(size_t size)
{
	CHECK(send(SOCKET_FD, packet, size, 0) > 0);
}

void dies(void)
{
	_exit(1);
}

void noise(void)
{
	for (size_t i = 0; i < 1000; i++)
		packet[i] = (char)random();
	reply(1000);
}

/* The start says that all went well. */
void half_truth(void)
{
	memset(packet + 8, 0, 4);
	memset(packet + 12, 0xff, 988);
	if (strstr(SELF, "finder"))
		memset(packet, 0, 8);
	reply(strstr(SELF, "finder") ? 13 : 1000);
}

void stub(void)
{
	reply(1);
}

void oversized(void)
{
	reply(sizeof(packet));
}

int main(void)
{
	while (recv(SOCKET_FD, packet, sizeof(packet), 0) > 0) {
#ifdef REAL
		(void)rename(REAL, SELF);
#endif
		MANNER();
	}
	return 0;
}
