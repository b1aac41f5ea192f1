// What in a labelling needs a human look.

const LEAST_CONFIDENCE = 0.7,
  LEAST_RECALL = 0.7,
  LEAST_OVERLAP = 0.8,
  MOST_UNKNOWN = 0.1;
const FEW_REFERENCE_CELLS = 20,
  MANY_LACKING = 4,
  MOST_POOR_TYPES = 8;

const concernOf = (kind, gravity, subject, text, place) => ({
  kind,
  gravity,
  subject,
  text,
  open: () => reveal(place),
});

function mistakes(labels) {
  const rows = grouped(unpackEntries(labels.data.truth.counts), (entry) => entry.row);
  return byFalling(
    [...rows].flatMap(([row, entries]) => {
      const cells = sum(entries, (entry) => entry.value);
      const wrong = byFalling(
        entries.filter((entry) => entry.column !== row),
        (entry) => entry.value,
      );
      const missed = sum(wrong, (entry) => entry.value);
      if (missed <= (1 - LEAST_RECALL) * cells) return [];
      const text =
        `${row < labels.byNumber.length ? "" : "The reference has no label of this name. "}` +
        `${percent(missed / cells)} of its ${plural(cells, "cell")} get another label, ` +
        `most often ${quote(labels.byNumber[wrong[0].column].name)}.`;
      return {missed, ...concernOf("Mistaken", 2, labels.truths[row].name, text, "truth")};
    }),
    (concern) => concern.missed,
  );
}

// One item for all the files, which may be hundreds.
function poorFiles({files, genes}) {
  const poor = byFalling(
    files.filter((file) => file.measured < LEAST_OVERLAP * genes),
    (file) => file.measured,
  );
  if (!poor.length) return [];
  const worst = poor.at(-1),
    shares = new Set([worst, poor[0]].map((file) => percent(file.measured / genes)));
  const [subject, start] =
    poor.length > 1 ? [plural(poor.length, "file"), "They have"] : [worst.path, "It has"];
  const text = `${start} ${[...shares].join(" to ")} of the genes that the model uses.`;
  return [concernOf("Few genes", 2 * worst.measured < genes ? 2 : 1, subject, text, "genes")];
}

// One item for all the types, if they are many.
function poorTypes(types, byNumber) {
  const poor = types.filter((type) => type.lacking.length >= MANY_LACKING),
    nameOfType = (type) => byNumber[type.node].name;
  if (poor.length > MOST_POOR_TYPES) {
    const names = poor.slice(0, MOST_POOR_TYPES).map(nameOfType);
    const text =
      `The query lacks ${MANY_LACKING} or more of the 10 top genes of each, ` +
      `such as ${listed(names)}.`;
    return [concernOf("Few genes", 0, plural(poor.length, "label"), text, "genes")];
  }
  return poor.map((type) => {
    const text = `The query lacks ${type.lacking.length} of its 10 top genes: ${listed(type.lacking)}.`;
    return concernOf("Few genes", 0, nameOfType(type), text, "genes");
  });
}

function modelConcerns({byNumber, data: {model}}) {
  return [
    ...poorFiles(model),
    ...poorTypes(model.types, byNumber),
    ...model.types
      .filter((type) => type.cells < FEW_REFERENCE_CELLS && byNumber[type.node].own)
      .map((type) =>
        concernOf(
          "Few cells",
          0,
          byNumber[type.node].name,
          `The model learnt it from only ${plural(type.cells, "cell")}, and gave it to ` +
            `${count(byNumber[type.node].own)}.`,
          "composition",
        ),
      ),
  ];
}

function labelConcerns(labels, groups) {
  const {unknown, samples, cells} = labels,
    share = unknown.own / cells;
  const groupText = (group) =>
    `${plural(group.cells, "new cell")} that resemble each other, ` +
    `with about ${count(group.counts)} counts each, nearest to ${quote(group.nearest[0].node.name)}.` +
    (group.markers.length
      ? ` High in ${group.markers
          .slice(0, 5)
          .map(([gene]) => gene)
          .join(", ")}.`
      : "");
  const isOdd = (sample) =>
    sample.unknown >= FEW_CELLS &&
    sample.unknown / sample.cells >
      Math.max(MOST_UNKNOWN, (2 * (unknown.own - sample.unknown)) / (cells - sample.cells));
  const types = new Set(labels.data.model?.types.map((type) => labels.byNumber[type.node]));
  const doubtful = labels.given.filter(
    (node) =>
      node.parent &&
      (!node.children.length || types.has(node)) &&
      node.own >= FEW_CELLS &&
      node.confidence < LEAST_CONFIDENCE,
  );
  return [
    ...(labels.scores ? mistakes(labels) : []),
    ...groups.map((group) => concernOf("Unknown", 2, group.name, groupText(group), "unknown")),
    ...(share > MOST_UNKNOWN
      ? [
          concernOf(
            "Unknown",
            2,
            `${percent(share)} of the cells`,
            "have no label. The reference may lack their types, or be of another tissue.",
            "unknown",
          ),
        ]
      : []),
    ...samples
      .filter(isOdd)
      .map((sample) =>
        concernOf(
          `Odd ${labels.unit.toLowerCase()}`,
          1,
          sample.name,
          `${percent(sample.unknown / sample.cells)} of its cells are unknown, ` +
            "over twice the share in the others.",
          "composition",
        ),
      ),
    ...byFalling(doubtful, (node) => node.own).map((node) =>
      concernOf(
        "Low confidence",
        1,
        node.name,
        `Its ${plural(node.own, "cell")} have a mean confidence of ${percent(node.confidence)}.`,
        "votes",
      ),
    ),
    ...(labels.data.model ? modelConcerns(labels) : []),
  ];
}
