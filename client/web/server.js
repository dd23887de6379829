// SPDX-License-Identifier: Apache-2.0
// What the page has more when profd-exporter serves it: the load over all that is stored, and the
// stacks of any range in it. A page in a file never gets here.

import { byId } from "./dom.js";
import { findEvent, parseData } from "./profile.js";
import { rangeFields } from "./state.js";
import { Timeline } from "./timeline.js";

/** A week of a large host takes a minute to read, so this much is shown first. */
const RECENT_HISTORY = "2h";

/** @param {string} path @param {string} since @param {string} until as profctl takes them */
function urlOf(path, since, until) {
  // A fetch may not name a user or password, as the page's own URL can.
  const url = new URL(path + location.search, location.origin + location.pathname);
  for (const [name, value] of Object.entries({ since, until })) {
    url.searchParams.delete(name);
    if (value) {
      url.searchParams.set(name, value);
    }
  }
  return url;
}

/** @param {URL} url @param {AbortSignal} signal */
async function fetchData(url, signal) {
  const response = await fetch(url, { signal });
  const text = await response.text();
  if (!response.ok) {
    throw new Error(text.trim() || response.statusText);
  }
  return parseData(text);
}

/** @param {[number, number]} range in ms since 1970 @returns {[string, string]} */
function spell(range) {
  return range.map((ms) => `@${(ms / 1e3).toFixed(3)}`);
}

/** @param {string} from @param {string} to @returns {Partial<import("./state.js").State>} */
function loadFields(from, to) {
  return { from, to, ...rangeFields(null) };
}

export class Server {
  /**
   * @param {import("./state.js").Change} change
   * @param {(data: ?import("./profile.js").Data) => void} render is given new stacks, or null
   */
  constructor(change, render) {
    this.render = render;
    /** What the stacks were last asked for with. At first they are those of the page's URL. */
    this.asked = ["", ""];
    /** @type {Map<string, AbortController>} by path, while it is being fetched */
    this.fetching = new Map();
    /** @type {Map<string, string>} by path */
    this.failures = new Map();
    this.timeline = new Timeline(byId("history"), change,
      (range, step) => change(loadFields(...spell(range || step))));

    for (const button of byId("span").children) {
      button.onclick = () => {
        this.asked = null;
        change(loadFields(button.value, ""));
        render(null);
      };
    }
    byId("refresh").onclick = () => {
      this.asked = null;
      this.loadHistory("");
      render(null);
    };
    byId("narrow").onclick = () => change(loadFields(...spell(this.selection.range)));
    byId("history").hidden = false;
    document.body.classList.add("served");
    this.loadHistory(RECENT_HISTORY);
  }

  /** @param {string} since if it is given, all of the history follows */
  loadHistory(since) {
    this.load("page/history", since, "", ({ sides: [side] }) => {
      this.history = side;
      this.render(null);
      if (since) {
        this.loadHistory("");
      }
    });
  }

  /** Takes the place of an earlier fetch of that path, which the exporter then stops working on. */
  async load(path, since, until, use) {
    const controller = new AbortController();
    this.fetching.get(path)?.abort();
    this.fetching.set(path, controller);
    this.failures.delete(path);
    this.showStatus();

    const data = await fetchData(urlOf(path, since, until), controller.signal).catch((error) => {
      if (!controller.signal.aborted) {
        this.failures.set(path, `Not loaded: ${error.message}`);
      }
    });
    if (!controller.signal.aborted) {
      this.fetching.delete(path);
      this.showStatus();
      if (data) {
        use(data);
      }
    }
  }

  showStatus() {
    byId("failure").textContent = [...new Set(this.failures.values())].join("\n");
    byId("history").ariaBusy = String(this.fetching.has("page/history"));
    document.body.ariaBusy = String(this.fetching.has("page/stacks"));
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {import("./state.js").State} state
   */
  show(selection, state) {
    const { since_ms: since, until_ms: until } = selection.profile.sides[0].about;
    const wanted = [state.from, state.to];

    if (!this.asked || wanted.some((each, i) => each !== this.asked[i])) {
      const own = new URLSearchParams(location.search);
      const range = wanted.some(Boolean) ? wanted : [own.get("since"), own.get("until")];
      this.asked = wanted;
      this.load("page/stacks", ...range, this.render);
    }
    this.selection = selection;
    for (const button of byId("span").children) {
      button.ariaPressed = String(button.value === state.from && !state.to);
    }
    byId("narrow").hidden = !selection.range;
    byId("download").href =
      urlOf("debug/pprof/profile", ...spell(selection.range || [since, until]));

    const { history } = this;
    const event = history && (findEvent(history, selection.event.name) || history.about.events[0]);
    if (event && history.load.n_steps > 0) {
      this.timeline.show(history, event, { ...state, pid: "" }, [since, until]);
    }
  }
}
