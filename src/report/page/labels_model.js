// Gene overlap, votes, and the comparison with true labels.

function genesSection({data: {model}, byNumber}) {
  if (!model)
    return section(
      "genes",
      "Genes",
      "Each fold's model learnt from the files that it was tested on, so no gene was lacking.",
    );
  const overlap = (found, all, least) =>
    bar(found / all, `${count(found)} of ${count(all)}`, found < least * all ? "low" : "plain");
  const fileRow = (file) => [
    file.path,
    overlap(file.measured, model.genes, LEAST_OVERLAP),
    overlap(file.matched, model.all_genes, 0),
  ];
  const lacking = byFalling(
    model.types.filter((type) => type.lacking.length),
    (type) => type.lacking.length,
  );
  const typeRow = (type) => [byNumber[type.node].name, type.lacking.join(", ")];
  return section(
    "genes",
    "Genes",
    "A gene that a file lacks counts as unmeasured, not as zero. " +
      (lacking.length
        ? "A label is harder to tell without its top genes."
        : "Every label's 10 top genes are in every file."),
    pagedTable(
      model.files,
      8,
      ["File", "#Genes that the model uses", "#All of the reference's genes"],
      fileRow,
    ),
    lacking.length > 0 &&
      pagedTable(lacking, 8, ["Label", "Lacking in some file, of its 10 top genes"], typeRow),
  );
}

// Entries as shares of their rows, on the rows and columns that have any, in the given orders.
function rowShares(entries, rowThings, columnThings) {
  const totals = new Map(
    [...grouped(entries, (entry) => entry.row)].map(([row, own]) => [
      row,
      sum(own, (entry) => entry.value),
    ]),
  );
  const kept = entries.map((entry) => ({...entry, share: entry.value / totals.get(entry.row)}));
  const axis = (side, things) => {
    const numbers = [...new Set(kept.map((entry) => entry[side]))].sort(
      (a, b) => (things[a].place || 1e9) - (things[b].place || 1e9),
    );
    const places = new Map(numbers.map((number, at) => [number, at]));
    for (const entry of kept) {
      entry[`${side}Name`] = things[entry[side]].name;
      entry[side] = places.get(entry[side]);
    }
    return numbers.map((number) => things[number].name);
  };
  return {entries: kept, rows: axis("row", rowThings), columns: axis("column", columnThings)};
}

function votesMatrix({data, byNumber}) {
  const {entries, rows, columns} = rowShares(unpackEntries(data.votes), byNumber, byNumber);
  return {
    title: "Mean probability",
    rows: {title: "Cells labelled", names: rows},
    columns: {title: "Votes for", names: columns},
    entries: entries
      .filter((entry) => entry.share >= 0.005)
      .map((entry) => ({...entry, text: entry.share >= 0.02 && count(100 * entry.share)})),
    describe: (entry) => [
      el("b", `Cells labelled ${entry.rowName}`),
      `give ${percent(entry.share)} of their votes to ${entry.columnName}`,
    ],
  };
}

function membersMatrix({data: {members}, byNumber}, ofWeights) {
  const found = unpackEntries(ofWeights ? members.weights : members.ballots);
  const numbered = range(members.count).map((at) => ({name: String(at + 1), place: at + 1}));
  const {entries, rows, columns} = rowShares(found, byNumber, numbered);
  const top = ofWeights
    ? Math.max(
        2,
        greatest(entries, (entry) => entry.value),
      )
    : 1;
  return {
    title: ofWeights ? "Weight; 1 is an even share" : "Probability of the best label",
    ends: ofWeights ? ["0", top.toFixed(1)] : undefined,
    rows: {title: "Best label", names: rows},
    columns: {title: "Member", names: columns},
    entries: entries.map((entry) => ({...entry, share: entry.value / top})),
    describe: ({rowName, columnName, value}) => [
      el("b", `Member ${columnName} on ${rowName}`),
      ofWeights
        ? `weighs ${value.toFixed(2)} times an even share`
        : `gives ${percent(value)} to these cells' best label`,
    ],
  };
}

function membersPart(labels) {
  const show = (kind) => own.show(membersMatrix(labels, kind === 1));
  const kinds = ["Votes on these cells", "Weights in the model"];
  const own = heatFrame("members", field("Show", choice("Members", kinds, 0, show)));
  return [
    el("h4", `The swarm's ${plural(labels.data.members.count, "member")}`),
    el(
      "p.about",
      "Those probabilities start from the members' votes. A square is how far one member " +
        "agrees, on some of the map's cells. A pale or mottled row is a contested label.",
    ),
    show(0),
  ];
}

function votesSection(labels) {
  const {members, votes} = labels.data;
  if (!votes.packed && !members)
    return section("votes", "Votes", "The model has too many types for a matrix of their votes.");
  return section(
    "votes",
    "Votes",
    "Each cell divides 100 votes among the model's types, by their " +
      "probabilities. A row is the mean over the cells that got one label, so what lies off the " +
      "diagonal shows which types the model cannot tell apart here.",
    votes.packed && heatFrame("votes").show(votesMatrix(labels)),
    members && membersPart(labels),
  );
}

// Without scores, the true labels go in the order of the labels that most of their cells got.
function confusionMatrix({data, byNumber, truths, scores}, inCells) {
  const counts = unpackEntries(data.truth.counts),
    usual = new Map();
  for (const entry of byFalling(counts, (own) => -own.value)) usual.set(entry.row, entry.column);
  const things = scores
    ? truths
    : truths.map(({name}, row) => ({name, place: byNumber[usual.get(row) ?? 0].place}));
  const {entries, rows, columns} = rowShares(counts, things, byNumber);
  const short = (cells) => (cells < 10000 ? String(cells) : `${Math.round(cells / 1000)}k`);
  return {
    title: "Share of the row's cells",
    rows: {title: "True label", names: rows},
    columns: {title: scores ? "Best label" : "Label", names: columns},
    entries: entries.map((entry) => ({
      ...entry,
      text: inCells ? short(entry.value) : entry.share >= 0.01 && count(100 * entry.share),
      outline: scores && entry.rowName === entry.columnName && "solid",
    })),
    outlines: scores ? {solid: "Right"} : {},
    describe: (entry) => [
      el("b", `${plural(entry.value, "cell")} of ${entry.rowName}`),
      `(${percent(entry.share)}) got the label ${entry.columnName}`,
    ],
  };
}

function truthSection(labels) {
  const {scores, data} = labels,
    show = (unit) => own.show(confusionMatrix(labels, unit === 1));
  const own = heatFrame("confusion", field("Show", choice("Unit", ["Percent", "Cells"], 0, show)));
  const score = (share) => bar(share, percent(share), share < LEAST_RECALL ? "low" : "plain");
  const row = (type) => [
    type.label,
    count(type.cells),
    score(type.recall),
    score(type.precision),
    score(type.f1),
  ];
  return section(
    "truth",
    "Confusion",
    (scores
      ? "A row shows the best labels that cells of one true label got from a model " +
        "that had not seen them."
      : "A row shows the labels of the cells with one value in " +
        `${quote(data.run.options["truth-key"])}.`) +
      (data.truth.counts.left_out ? " The smallest counts are left out." : ""),
    show(0),
    scores &&
      paged(
        byFalling(scores.types, (type) => -type.f1),
        10,
        (shown) =>
          table(["Label, worst first", "#Cells", "#Recall", "#Precision", "#F1"], shown.map(row)),
      ),
  );
}
