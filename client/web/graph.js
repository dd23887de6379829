// SPDX-License-Identifier: Apache-2.0
// The boxes of a flame graph. A box stands for all nodes that are reached by the same frames: of
// several processes, of both sides, or, when inverted, of many stacks. Its children are worked out
// when they are first drawn, so the cost follows what is on the screen and not the profile's size.

/**
 * @typedef {Object} Box
 * @property {import("./profile.js").Frame} frame
 * @property {?Box} parent
 * @property {number} depth
 * @property {number[]} nodes
 * @property {number[]} sources for each node, the one that has its weight: when inverted, the leaf
 * @property {import("./selection.js").Pair} weights
 * @property {number} samples
 * @property {number} size what its width is in proportion to
 * @property {number} offset the sum of the sizes to its left
 * @property {?Box[]} children
 */

const ROOT_FRAME = { id: -1, key: "", name: "all", file: "", kind: "process" };
const SIDE_SHARES = { both: [1, 1], before: [1, 0], after: [0, 1] };

/** @returns {Box} */
function emptyBox(frame, parent) {
  return {
    frame,
    parent,
    depth: parent ? parent.depth + 1 : 0,
    nodes: [],
    sources: [],
    weights: [0, 0],
    samples: 0,
    size: 0,
    offset: 0,
    children: null,
  };
}

export class Graph {
  /**
   * @param {import("./selection.js").Selection} selection
   * @param {boolean} isInverted
   * @param {string} width the side or sides that give a box its size
   */
  constructor(selection, isInverted, width) {
    this.selection = selection;
    this.isInverted = isInverted;
    this.shares = SIDE_SHARES[selection.profile.isDiff ? width : "both"];
    this.root = emptyBox(ROOT_FRAME, null);
    this.root.weights = selection.whole;
    this.root.samples = selection.samples;
    this.root.size = this.sizeOf(this.root);
  }

  /** @param {Box} box */
  sizeOf({ weights }) {
    return weights[0] * this.shares[0] + weights[1] * this.shares[1];
  }

  /** @param {Box} box @param {(node: number, source: number) => void} visit */
  visitNext(box, visit) {
    const { roots, parentOf, endOf, size } = this.selection.profile;

    if (!box.parent && this.isInverted) {
      const { self } = this.selection;
      for (let node = 0; node < size; node++) {
        if (self[node] > 0) {
          visit(node, node);
        }
      }
    } else if (!box.parent) {
      roots.forEach(({ node }) => visit(node, node));
    } else if (this.isInverted) {
      box.nodes.forEach((node, i) => parentOf[node] >= 0 && visit(parentOf[node], box.sources[i]));
    } else {
      for (const node of box.nodes) {
        for (let child = node + 1; child < endOf[node]; child = endOf[child]) {
          visit(child, child);
        }
      }
    }
  }

  /** @param {Box} box @returns {Box[]} by name; when inverted, the largest first */
  childrenOf(box) {
    if (box.children) {
      return box.children;
    }
    const { selection, isInverted } = this;
    const { frames, frameOf } = selection.profile;
    const weights = isInverted ? selection.self : selection.total;
    const samples = isInverted ? selection.selfSamples : selection.totalSamples;
    const found = new Map();

    this.visitNext(box, (node, source) => {
      if (weights[source] > 0) {
        let child = found.get(frameOf[node]);
        if (!child) {
          child = emptyBox(frames[frameOf[node]], box);
          found.set(frameOf[node], child);
        }
        child.nodes.push(node);
        child.sources.push(source);
        child.weights[selection.sideOf(source)] += weights[source];
        child.samples += samples[source];
      }
    });

    found.forEach((child) => (child.size = this.sizeOf(child)));
    box.children = [...found.values()].filter((child) => child.size > 0);
    box.children.sort(isInverted ? (a, b) => b.size - a.size
      : (a, b) => (a.frame.key < b.frame.key ? -1 : 1));
    let { offset } = box;
    for (const child of box.children) {
      child.offset = offset;
      offset += child.size;
    }
    return box.children;
  }

  /** @param {string[]} keys @returns {Box} the last one on that path that exists */
  find(keys) {
    let box = this.root;
    for (const key of keys) {
      const child = this.childrenOf(box).find(({ frame }) => frame.key === key);
      if (!child) {
        break;
      }
      box = child;
    }
    return box;
  }

  /**
   * @param {Box} zoomed
   * @param {number} minSize
   * @returns {Box[][]} by depth, from left to right: its ancestors, itself and its descendants
   */
  rows(zoomed, minSize) {
    const rows = lineage(zoomed).map((box) => [box]);
    const largeChildren = (box) => this.childrenOf(box).filter(({ size }) => size >= minSize);

    for (let row = largeChildren(zoomed); row.length > 0; row = row.flatMap(largeChildren)) {
      rows.push(row);
    }
    return rows;
  }
}

/** @param {Box} box @returns {Box[]} from the root to the box */
export function lineage(box) {
  const boxes = [];
  for (let each = box; each; each = each.parent) {
    boxes.push(each);
  }
  return boxes.reverse();
}
