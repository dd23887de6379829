// SPDX-License-Identifier: Apache-2.0
// The samples of the chosen event, range, unit and process, and sums over them. A sum counts a
// sample once, however often its stack passes a function.

import { coveredSeconds, eventIndex } from "./profile.js";
import { chosenRange, wantsGroup } from "./state.js";

/** @typedef {[number, number]} Pair a weight for each side; the second is 0 if there is only one */

/** @typedef {{frame: import("./profile.js").Frame, self: Pair, total: Pair}} Row */

/** Takes nodes in rising order, so that it knows one that lies below another of the same row. */
class FrameSums {
  /** @param {Selection} selection */
  constructor(selection) {
    const { length } = selection.profile.frames;
    this.selection = selection;
    /** @type {Row[]} */
    this.rows = [];
    /** By frame: one more than its row's index, and the end of the last node in its total. */
    this.rowOf = new Int32Array(length);
    this.countedUntil = new Int32Array(length);
  }

  /** @param {number} id of the row's frame @param {number} node */
  add(id, node) {
    const { profile, self, total } = this.selection;
    if (total[node] === 0) {
      return;
    }
    if (this.rowOf[id] === 0) {
      this.rowOf[id] = this.rows.push({ frame: profile.frames[id], self: [0, 0], total: [0, 0] });
    }
    const row = this.rows[this.rowOf[id] - 1];
    const side = this.selection.sideOf(node);
    row.self[side] += self[node];
    if (node >= this.countedUntil[id]) {
      row.total[side] += total[node];
      this.countedUntil[id] = profile.endOf[node];
    }
  }
}

export class Selection {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./profile.js").EventData} event
   * @param {import("./state.js").State} state
   */
  constructor(profile, event, state) {
    this.profile = profile;
    this.event = event;
    this.range = profile.isDiff ? null : chosenRange(state, profile.sides[0].stacks.step_ms);
    /** By node. A weight is the event's value; in a difference, its value per second. */
    this.self = new Float64Array(profile.size);
    this.selfSamples = new Float64Array(profile.size);
    profile.sides.forEach((side, index) => this.addSide(side, index * profile.split));
    this.total = this.sumUp(this.self);
    this.totalSamples = this.sumUp(this.selfSamples);

    /** @type {Pair} */
    this.whole = [0, 0];
    this.samples = 0;
    /** @type {Array<{group: import("./profile.js").Group, weight: number}>} chosen or not */
    this.groups = profile.roots.map(({ node, group }) => ({ group, weight: this.total[node] }));
    for (const { node, group } of profile.roots) {
      if (!wantsGroup(state, group)) {
        for (const column of [this.self, this.selfSamples, this.total, this.totalSamples]) {
          column.fill(0, node, profile.endOf[node]);
        }
      }
      this.whole[this.sideOf(node)] += this.total[node];
      this.samples += this.totalSamples[node];
    }
  }

  /** @param {import("./profile.js").Side} side @param {number} first its first node */
  addSide(side, first) {
    const index = eventIndex(side, this.event.name);
    if (index < 0) {
      return;
    }
    const { step, owner, samples, value } = side.stacks.events[index];
    const scale = this.profile.isDiff ? 1 / coveredSeconds(side.about.events[index], null) : 1;
    const [since, until] =
      (this.range || [0, Infinity]).map((ms) => (ms - side.stacks.start_ms) / side.stacks.step_ms);

    for (let i = 0; i < step.length; i++) {
      if (step[i] >= since && step[i] < until) {
        this.self[first + owner[i]] += value[i] * scale;
        this.selfSamples[first + owner[i]] += samples[i];
      }
    }
  }

  /** @param {Float64Array} own @returns {Float64Array} with the descendants' added */
  sumUp(own) {
    const { parentOf } = this.profile;
    const sums = own.slice();
    for (let node = sums.length - 1; node >= 0; node--) {
      if (parentOf[node] >= 0) {
        sums[parentOf[node]] += sums[node];
      }
    }
    return sums;
  }

  /** @param {number} node */
  sideOf(node) {
    return node < this.profile.split ? 0 : 1;
  }

  /** @returns {Row[]} */
  functions() {
    const { frameOf, parentOf, size } = this.profile;
    const sums = new FrameSums(this);
    for (let node = 0; node < size; node++) {
      if (parentOf[node] >= 0) {
        sums.add(frameOf[node], node);
      }
    }
    return sums.rows;
  }

  /** @param {number} id of a frame @returns {Row[]} */
  callers(id) {
    const { frameOf, parentOf } = this.profile;
    const sums = new FrameSums(this);
    for (const node of this.profile.nodesOf(id).filter((each) => parentOf[each] >= 0)) {
      sums.add(frameOf[parentOf[node]], node);
    }
    return sums.rows;
  }

  /** @param {number} id of a frame @returns {Row[]} */
  callees(id) {
    const { frameOf, endOf } = this.profile;
    const sums = new FrameSums(this);
    const children = [];
    for (const node of this.profile.nodesOf(id)) {
      for (let child = node + 1; child < endOf[node]; child = endOf[child]) {
        children.push(child);
      }
    }
    Int32Array.from(children).sort().forEach((child) => sums.add(frameOf[child], child));
    return sums.rows;
  }

  /** @param {boolean[]} matches by frame @returns {Pair} of the stacks that have such a frame */
  matched(matches) {
    const { frameOf, endOf, size } = this.profile;
    const sum = [0, 0];
    for (let node = 0; node < size; node = matches[frameOf[node]] ? endOf[node] : node + 1) {
      sum[this.sideOf(node)] += matches[frameOf[node]] ? this.total[node] : 0;
    }
    return sum;
  }
}
