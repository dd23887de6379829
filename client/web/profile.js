// SPDX-License-Identifier: Apache-2.0
// The data that dataset.c writes, as one forest of call paths. Nothing here depends on the view.

import { baseName } from "./figures.js";

/**
 * @typedef {Float64Array} Numbers
 * @typedef {{process: string, pid: number, unit: string}} Group
 *
 * @typedef {Object} EventData
 * @property {string} name
 * @property {boolean} is_time whether values are nanoseconds
 * @property {string} rate_unit
 * @property {Array<[number, number]>} coverage when it was sampling, in ms since 1970
 *
 * @typedef {Object} Cells Sums by step of time and by owner, which is a group or a node.
 * @property {number} start_ms
 * @property {number} step_ms
 * @property {number} n_steps
 * @property {Array<{step: Numbers, owner: Numbers, samples: Numbers, value: Numbers}>} events
 *
 * @typedef {Object} Side One selection. A page has one, or the two of a difference.
 * @property {{session: string, hosts: string[], since_ms: number, until_ms: number,
 *   events: EventData[], notes: string[], groups: Group[], files: string[],
 *   places: Array<[string, number, string]>}} about a place is a name, a file and a kind
 * @property {{up: Numbers, label: Numbers}} nodes each before its descendants. `up` is the
 *   distance to the parent. If it is 0, the label is a group, and otherwise a place.
 * @property {Cells} stacks by node
 * @property {Cells} load by group, in steps that are as fine or finer
 *
 * @typedef {Object} Test What `diff` found, for all processes together.
 * @property {string} event
 * @property {Array<[string, string]>} significant each a function and its file's base name
 *
 * @typedef {Object} Frame A function, or all processes of one name.
 * @property {number} id
 * @property {string} key names it in the URL
 * @property {string} name
 * @property {string} file
 * @property {string} kind
 */

const DIGIT_BASE = 30;
const LEADING_ZERO = "=".charCodeAt(0);
const FINAL_ZERO = "]".charCodeAt(0);

/**
 * In the file, a column of numbers is one string. A number is in base 30: its last digit counts
 * from "]", and any before it from "=". So no digit needs escaping in JSON or HTML.
 * @param {string} text
 */
function unpack(text) {
  const numbers = new Float64Array(text.length);
  let count = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    const isFinal = code >= FINAL_ZERO;
    numbers[count] = DIGIT_BASE * numbers[count] + code - (isFinal ? FINAL_ZERO : LEADING_ZERO);
    count += isFinal ? 1 : 0;
  }
  return numbers.slice(0, count);
}

/** @param {string} json @returns {{sides: Side[], tested: ?Test}} */
export function parseData(json) {
  const data = JSON.parse(json);
  for (const { nodes, stacks, load } of data.sides) {
    for (const table of [nodes, ...stacks.events, ...load.events]) {
      Object.keys(table).forEach((name) => (table[name] = unpack(table[name])));
    }
  }
  return data;
}

export class Profile {
  /** @param {Side[]} sides */
  constructor(sides) {
    const size = sides.reduce((sum, side) => sum + side.nodes.up.length, 0);

    this.sides = sides;
    this.isDiff = sides.length === 2;
    this.size = size;
    /** The nodes from here on are of the second side. */
    this.split = sides[0].nodes.up.length;
    /** @type {Frame[]} */
    this.frames = [];
    /** @type {Map<string, Frame>} */
    this.framesByKey = new Map();
    /** @type {Map<string, Frame>} */
    this.framesByIdentity = new Map();
    /** @type {Array<{node: number, group: Group}>} */
    this.roots = [];
    /** By node: its frame's id, its parent or -1, and the first node that is not below it. */
    this.frameOf = new Int32Array(size);
    this.parentOf = new Int32Array(size);
    this.endOf = new Int32Array(size);

    sides.forEach((side, index) => this.addSide(side, index * this.split));
    for (let node = size - 1; node >= 0; node--) {
      const parent = this.parentOf[node];
      this.endOf[node] = this.endOf[node] || node + 1;
      if (parent >= 0 && this.endOf[parent] === 0) {
        this.endOf[parent] = this.endOf[node];
      }
    }
  }

  /** @param {Side} side @param {number} first the number that its first node gets */
  addSide({ about, nodes }, first) {
    const ids = about.places.map(([name, file, kind]) =>
      this.addFrame(name, about.files[file], kind));

    for (let i = 0; i < nodes.up.length; i++) {
      const node = first + i;
      if (nodes.up[i] > 0) {
        this.parentOf[node] = node - nodes.up[i];
        this.frameOf[node] = ids[nodes.label[i]];
      } else {
        const group = about.groups[nodes.label[i]];
        this.parentOf[node] = -1;
        this.frameOf[node] = this.addFrame(group.process, "", "process");
        this.roots.push({ node, group });
      }
    }
  }

  /** Two builds compare wherever they lie, so a difference knows a file by its base name. */
  addFrame(name, path, kind) {
    const file = this.isDiff ? baseName(path) : path;
    const identity = `${name}\n${file}\n${kind}`;
    let frame = this.framesByIdentity.get(identity);

    if (!frame) {
      const key = this.framesByKey.has(name) ? identity : name;
      frame = { id: this.frames.length, key, name, file, kind };
      this.frames.push(frame);
      this.framesByKey.set(key, frame);
      this.framesByIdentity.set(identity, frame);
    }
    return frame.id;
  }

  /** @param {number} id of a frame @returns {number[]} in rising order */
  nodesOf(id) {
    const nodes = [];
    for (let node = -1; (node = this.frameOf.indexOf(id, node + 1)) >= 0;) {
      nodes.push(node);
    }
    return nodes;
  }

  /** @returns {EventData[]} those that every side has */
  events() {
    return this.sides[0].about.events.filter(({ name }) =>
      this.sides.every((side) => eventIndex(side, name) >= 0));
  }
}

/** @param {Side} side @param {string} name */
export function eventIndex(side, name) {
  return side.about.events.findIndex((event) => event.name === name);
}

/** @param {EventData} event @param {?[number, number]} range */
export function coveredSeconds(event, range) {
  const [since, until] = range || [0, Infinity];
  const overlap = ([start, end]) => Math.max(0, Math.min(end, until) - Math.max(start, since));
  return event.coverage.reduce((sum, each) => sum + overlap(each), 0) / 1e3;
}
