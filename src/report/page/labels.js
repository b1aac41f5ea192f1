// The report of annotate and evaluate. Its nodes are the model's, and the root stands for unknown.

const UNKNOWN_COLOUR = "#2b2b2b",
  NO_GROUP = {name: "(none)", place: Infinity, colour: "#b9c0c8"};

// A sparse matrix as a function from a row to that row's numbers.
function denseRows(matrix, columns) {
  const rows = grouped(unpackEntries(matrix), (entry) => entry.row);
  return (row) => {
    const values = new Array(columns).fill(0);
    for (const {column, value} of rows.get(row) ?? []) values[column] = value;
    return values;
  };
}

class Labels {
  constructor(data) {
    this.data = data;
    this.unit = data.run.options["sample-key"] ? "Sample" : "Batch";
    this.byNumber = data.nodes.map((node, number) => Object.assign(node, {number}));
    this.order = linkNodes(data.nodes, (node) => node.own);
    this.unknown = Object.assign(this.order[0], {colour: UNKNOWN_COLOUR});
    this.cells = this.unknown.cells;
    // Labels that some cell has, with unknown last. The largest have colours of their own.
    this.given = [...this.order.slice(1), this.unknown].filter((node) => node.own);
    byFalling(
      this.given.filter((node) => node.parent),
      (node) => node.own,
    ).forEach((node, rank) => (node.colour = PALETTE[rank % PALETTE.length]));
    const samples = [...data.samples, "(other cells)"].map((name) => ({name, counts: []}));
    for (const {row, column, value} of unpackEntries(data.composition))
      samples[row].counts.push({node: this.byNumber[column], cells: value});
    for (const sample of samples) {
      sample.cells = sum(sample.counts, ({cells}) => cells);
      sample.unknown = sample.counts.find(({node}) => !node.parent)?.cells ?? 0;
    }
    this.sampleByNumber = samples;
    this.samples = coloured(byName(samples.filter((sample) => sample.cells)));
    this.truths = data.truth?.names.map((name, number) => ({
      name,
      place: number,
      ...(data.truth.scores &&
        number < data.nodes.length && {
          place: data.nodes[number].place,
          colour: data.nodes[number].colour,
        }),
    }));
    this.scores = data.truth?.scores;
  }
}

// What is known of each of the map's cells, as arrays.
function sampledCells({data, byNumber, sampleByNumber, truths}) {
  const column = (name, things) =>
    data.map[name] &&
    Array.from(unpack(data.map[name], Int32Array), (number) => things[number] ?? NO_GROUP);
  return {
    label: column("node", byNumber),
    best: column("best", byNumber),
    sample: column("sample", sampleByNumber),
    truth: column("truth", truths),
    predicted: column("predicted", truths),
    confidence: unpack(data.map.confidence, Float32Array),
    novelty: unpack(data.map.novelty, Float32Array),
  };
}

function labelViews(labels, own) {
  const outcomes = [
    {name: "right", place: 0, colour: "#a8cde8"},
    {name: "wrong", place: 1, colour: ALERT},
  ];
  const outcomeOf = (cell) =>
    own.predicted[cell] === NO_GROUP
      ? NO_GROUP
      : outcomes[Number(own.predicted[cell] !== own.truth[cell])];
  const by = (title, groups) => groups && {title, groupOf: (cell) => groups[cell], isNamed: true};
  const samples = {title: labels.unit, groupOf: (cell) => own.sample[cell]};
  return [
    by("Label", own.label),
    own.predicted && {title: "Right or wrong", groupOf: outcomeOf},
    by("True label", own.truth),
    labels.samples.length > 1 && samples,
    {title: "Confidence", shareOf: (cell) => own.confidence[cell], ends: ["0%", "100%"]},
    {
      title: "Novelty",
      shareOf: (cell) => 0.5 + Math.log2(own.novelty[cell]) / 4,
      ends: ["¼ or less", "4 or more"],
    },
    by("Best label", own.best),
    ...levelViews(labels.order, (cell) => own.label[cell]),
    labels.samples.length === 1 && samples,
  ].filter(Boolean);
}

function labelsMap(labels) {
  const own = sampledCells(labels),
    nameOf = (groups) => (cell) => (groups[cell] === NO_GROUP ? "" : groups[cell].name);
  const digits = (values) => (cell) => Number(values[cell].toFixed(4));
  const map = new CellMap(labels.data.map, {
    describe: (cell) => [
      el("b", own.label[cell].name),
      `${percent(own.confidence[cell])} likely ${own.best[cell].name}`,
      `Novelty ${own.novelty[cell].toFixed(2)}`,
      own.truth && `True label: ${own.truth[cell].name}`,
      labels.samples.length > 1 && `${labels.unit}: ${own.sample[cell].name}`,
    ],
    columns: {
      [labels.unit.toLowerCase()]: nameOf(own.sample),
      label: nameOf(own.label),
      best_label: nameOf(own.best),
      confidence: digits(own.confidence),
      novelty: digits(own.novelty),
      ...(own.truth && {true_label: nameOf(own.truth)}),
    },
  });
  const about =
    "Cells that are alike in their variable genes lie close; neither labels nor " +
    "batch correction play a part.";
  return Object.assign(map, {
    own,
    element: map.section(about, labelViews(labels, own), labels.cells),
  });
}

// A link to some cells on the map, or plain text without one.
function mapLink(map, name, has) {
  return !map
    ? name
    : button(
        name,
        () => {
          map.highlight({name, has});
          reveal("map");
        },
        "link",
      );
}

function labelsReport(data) {
  if (!data.nodes.some((node) => node.own))
    return {
      title: "No cells to label",
      totals: [],
      lead: verdictSection({data}),
      concerns: [],
      allClear: "Every droplet is empty or excluded. Check --fewest-counts and --where.",
      sections: [],
    };
  const labels = new Labels(data),
    map = data.map && labelsMap(labels),
    {scores} = labels;
  const groups = unknownGroups(labels, map),
    concerns = labelConcerns(labels, groups);
  const exactly = (share) => `${(100 * share).toFixed(1)}%`;
  const totals = scores
    ? [
        [exactly(scores.accuracy), "accuracy"],
        [exactly(scores.balanced_accuracy), "balanced"],
        [scores.macro_f1.toFixed(3), "macro F1"],
      ]
    : [
        [count(labels.given.filter((node) => node.parent).length), "labels"],
        [percent(labels.unknown.own / labels.cells), "unknown"],
      ];
  const truth = data.truth && truthSection(labels);
  return {
    title: scores
      ? `A test on ${plural(scores.cells, "cell")}`
      : `Labels for ${plural(labels.cells, "cell")}`,
    totals: [...totals, [count(concerns.length), "to look at"]],
    lead: verdictSection(labels),
    concerns,
    allClear: "Nothing stands out: no group of new cells, no label of low confidence, no lack of genes.",
    sections: [
      scores && truth,
      map?.element,
      compositionSection(labels, map),
      confidenceSection(labels),
      unknownSection(labels, groups, map),
      shiftsSection(labels),
      genesSection(labels),
      votesSection(labels),
      !scores && truth,
    ],
    map,
  };
}
