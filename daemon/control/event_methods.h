/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The methods of io.profd.Events, behind `profctl events` and `profctl stat`. */

#include "daemon/control/server.h"

/* The caller sets `loop`, and zeroes the rest. */
struct event_methods {
	sd_event *loop;
	struct totals *totals;
};

/* `methods` outlives the server. */
int event_methods_serve(struct event_methods *methods, struct server *server, struct error *err);
void event_methods_deinit(struct event_methods *methods);
DEFINE_DEINIT(struct event_methods, event_methods_deinit);
