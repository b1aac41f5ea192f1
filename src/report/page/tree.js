// The report of harmonize, atlas and graft: the tree as objects, and the sections that show it.

// ca_relation and ca_conflict in tree/tree.h.
const SAME = 0,
  INSIDE = 1,
  AROUND = 2,
  APART = 3,
  OVERLAPS = 1,
  CROSSES = 2;
const RELATIONS = ["is the same as", "is inside", "contains", "is apart from"];
const reversed = (relation) => [SAME, AROUND, INSIDE, APART][relation];

// Links nodes that have a parent's number, and returns them in pre-order, larger siblings first.
function linkNodes(nodes, ownCells) {
  for (const node of nodes) Object.assign(node, {parent: nodes[node.parent], children: []});
  for (const node of nodes) node.parent?.children.push(node);
  const walk = () => {
    const order = [];
    for (const waiting = [nodes[0]]; waiting.length; ) {
      order.push(waiting.pop());
      for (const child of [...order.at(-1).children].reverse()) waiting.push(child);
    }
    return order;
  };
  for (const node of walk().reverse()) {
    node.cells = ownCells(node) + sum(node.children, (child) => child.cells);
    node.size = 1 + sum(node.children, (child) => child.size);
    node.children = byFalling(node.children, (child) => child.cells);
  }
  const order = walk();
  order.forEach((node, place) =>
    Object.assign(node, {place, depth: node.parent ? node.parent.depth + 1 : 0}),
  );
  return order;
}

const contains = (top, node) => node.place >= top.place && node.place < top.place + top.size;

// No study names a lineage: it only groups other nodes.
const isLineage = (node) => Boolean(node.parent) && !node.labels.length;

function lifted(node, depth) {
  while (node.depth > depth) node = node.parent;
  return node;
}

// A map's views of each level above the deepest.
function levelViews(order, nodeOf) {
  return range(Math.min(greatest(order, (node) => node.depth) - 1, 4)).map((above) => ({
    title: `Level ${above + 1} of the tree`,
    isNamed: true,
    groupOf: (cell) => lifted(nodeOf(cell), above + 1),
  }));
}

function relationOf(a, b) {
  if (a.node === b.node) return SAME;
  return contains(b.node, a.node) ? INSIDE : contains(a.node, b.node) ? AROUND : APART;
}

const labelText = (label) => `${quote(label.name)} of ${label.study.name}`;

class Tree {
  constructor(data) {
    const studies = data.batches.map((name) => ({name, labels: []}));
    for (const node of data.nodes) node.concerns = [];
    this.labels = data.labels.map((label, number) =>
      Object.assign(label, {
        number,
        study: studies[label.batch],
        node: data.nodes[label.node],
        pairs: [],
      }),
    );
    for (const label of this.labels) label.study.labels.push(label);
    this.link(data.nodes);
    this.studies = coloured(byName(studies.filter((study) => study.labels.length)));
    for (const study of this.studies) study.labels.sort((a, b) => a.node.place - b.node.place);
    this.hasSupport = "support" in this.labels[0];
    this.isCurated = data.is_curated;
    this.isGraft = this.labels.some((label) => label.frozen);
    for (const [label, relation, other, count] of data.misnamed)
      this.labels[label].misnamed = {relation, other: this.labels[other], more: count - 1};
    this.disagreements = (data.disagreements ?? []).map((found) => ({
      ...found,
      node: data.nodes[found.node],
      other: data.nodes[found.other],
      label: this.labels[found.label],
    }));
    // In an atlas: its cells by their likeliest leaves, and its doubted cells by their best labels.
    for (const kind of ["leaves", "doubted"]) {
      for (const label of this.labels) label[kind] = [];
      const entries = data[kind] ? unpackEntries(data[kind]) : [];
      for (const {row, column, value} of byFalling(entries, (entry) => entry.value))
        this.labels[row][kind].push({node: data.nodes[column], cells: value});
    }
    this.pairsLeftOut = data.pairs.left_out;
    this.pairBytes = unpack(data.pairs.packed, Uint8Array);
    this.pairEnds = new Uint16Array(this.pairBytes.buffer);
    for (let pair = 0; pair < this.pairBytes.length / 8; pair++)
      for (const side of [0, 1]) this.labels[this.pairEnds[4 * pair + side]].pairs.push(pair);
  }

  // The nodes have their parents' numbers, and the labels their nodes.
  link(nodes) {
    for (const node of nodes) node.labels = [];
    for (const label of this.labels) label.node.labels.push(label);
    this.nodes = linkNodes(nodes, (node) => sum(node.labels, (label) => label.own));
    [this.root] = this.nodes;
  }

  // A node and all under it.
  below(node) {
    return this.nodes.slice(node.place, node.place + node.size);
  }

  // The labels that share cells with this one: packed_pair in report/tree.c.
  matchesOf(label) {
    return byFalling(
      label.pairs.map((pair) => {
        const side = this.pairEnds[4 * pair] === label.number ? 0 : 1;
        const bytes = this.pairBytes.subarray(8 * pair + 4);
        return {
          other: this.labels[this.pairEnds[4 * pair + 1 - side]],
          sent: bytes[side] / 250,
          received: bytes[1 - side] / 250,
          byCells: side ? reversed(bytes[2]) : bytes[2],
          conflict: bytes[3],
        };
      }),
      (match) => match.sent + match.received,
    );
  }
}

function treeMap(data, tree, onPick) {
  const numbers = unpack(data.map.label, Int32Array);
  const labelOf = (cell) => tree.labels[numbers[cell]],
    nodeOf = (cell) => labelOf(cell).node;
  const map = new CellMap(data.map, {
    describe: (cell) => [el("b", nodeOf(cell).name), labelText(labelOf(cell))],
    columns: {
      batch: (cell) => labelOf(cell).study.name,
      label: (cell) => labelOf(cell).name,
      node: (cell) => nodeOf(cell).id,
      harmonized: (cell) => nodeOf(cell).name,
    },
    onPick: (cell) => onPick(labelOf(cell)),
  });
  const levels = levelViews(tree.nodes, nodeOf);
  const views = [
    {title: "Cell type", groupOf: nodeOf, isNamed: true},
    {title: "Study", groupOf: (cell) => labelOf(cell).study},
    ...levels,
  ];
  if (tree.hasSupport)
    views.push({title: "Support", shareOf: (cell) => labelOf(cell).support, ends: ["0%", "100%"]});
  if (data.map.leaf) {
    const leaves = unpack(data.map.leaf, Int32Array),
      doubts = unpack(data.map.doubt, Float32Array);
    views.push(
      {
        title: "Likeliest leaf",
        isNamed: true,
        groupOf: (cell) => data.nodes[leaves[cell]] ?? nodeOf(cell),
      },
      {title: "Doubt about the label", shareOf: (cell) => doubts[cell] || 0, ends: ["0%", "100%"]},
    );
  }
  const about = "Cells that are neighbours in the integrated embedding lie close.";
  // So many colours would hide the lineages.
  const first = tree.nodes.length > 100 && levels.length ? views.indexOf(levels[0]) : 0;
  const redraw = () => {
    for (const view of views) view.colours = undefined;
    map.highlight();
  };
  const element = map.section(about, views, tree.root.cells, first);
  return Object.assign(map, {labelOf, redraw, element});
}

function treeReport(data) {
  const tree = new Tree(data);
  const open = (label) => {
    outline.select(label.node, label);
    reveal("tree");
  };
  const concerns = treeConcerns(tree, open),
    map = data.map && treeMap(data, tree, open);
  const corrections = new Corrections(tree, data.constraints, data.run.command);
  const editor = new Editor(tree, data.run.command);
  const outline = new Outline(tree, new Details(tree, map, corrections, editor));
  editor.onChange = (node, label) => {
    outline.select(node, label);
    outline.filter();
    map?.redraw();
  };
  const lineages = tree.nodes.filter(isLineage).length;
  outline.select(
    ...(concerns.length ? [concerns[0].label.node, concerns[0].label] : [tree.nodes[1]]),
  );
  return {
    title: `Cell types of ${plural(tree.studies.length, "study", "studies")}`,
    totals: [
      [count(tree.root.cells), "labelled cells"],
      [count(tree.labels.length), "labels"],
      [count(tree.nodes.length - 1 - lineages), "cell types"],
      ...(lineages ? [[count(lineages), lineages > 1 ? "lineages" : "lineage"]] : []),
      ...(data.doubted
        ? [[count(sum(tree.labels, doubtedCells)), `doubted ${tree.isGraft ? "new " : ""}cells`]]
        : []),
      [count(concerns.length), "to look at"],
    ],
    concerns,
    allClear: tree.hasSupport
      ? "Nothing stands out: no label is in doubt, in conflict or tiny."
      : `Nothing stands out, but a tree from ${tree.isCurated ? "--tree" : "--tree-method grow"} ` +
        "has no support to judge it by.",
    sections: [
      outline.section(editor.element),
      map?.element,
      tree.studies.length > 1 && transportSection(tree, open),
      corrections.section(),
    ],
    map,
  };
}
