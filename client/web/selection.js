// SPDX-License-Identifier: Apache-2.0
// The samples of the chosen event, range, unit and process, and sums over them. Each sum is one
// pass over the nodes, and counts a sample once however often its stack passes a function.

import { coveredSeconds, eventIndex } from "./profile.js";
import { chosenRange, wantsGroup } from "./state.js";

/** @typedef {[number, number]} Pair a weight for each side; the second is 0 if there is only one */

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

  /**
   * @param {(node: number) => number} classify a frame's id to count the node under, or -1
   * @returns {Array<{frame: import("./profile.js").Frame, self: Pair, total: Pair}>}
   */
  sumByFrame(classify) {
    const { frames, endOf, size } = this.profile;
    const countedUntil = new Int32Array(frames.length);
    const rows = new Array(frames.length).fill(null);

    for (let node = 0; node < size; node++) {
      const id = this.total[node] > 0 ? classify(node) : -1;
      if (id < 0) {
        continue;
      }
      const row = rows[id] || (rows[id] = { frame: frames[id], self: [0, 0], total: [0, 0] });
      row.self[this.sideOf(node)] += this.self[node];
      if (node >= countedUntil[id]) {
        row.total[this.sideOf(node)] += this.total[node];
        countedUntil[id] = endOf[node];
      }
    }
    return rows.filter(Boolean);
  }

  functions() {
    const { frameOf, parentOf } = this.profile;
    return this.sumByFrame((node) => (parentOf[node] >= 0 ? frameOf[node] : -1));
  }

  /** @param {number} id of a frame */
  callers(id) {
    const { frameOf, parentOf } = this.profile;
    return this.sumByFrame((node) =>
      (frameOf[node] === id && parentOf[node] >= 0 ? frameOf[parentOf[node]] : -1));
  }

  /** @param {number} id of a frame */
  callees(id) {
    const { frameOf, parentOf } = this.profile;
    return this.sumByFrame((node) =>
      (parentOf[node] >= 0 && frameOf[parentOf[node]] === id ? frameOf[node] : -1));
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
