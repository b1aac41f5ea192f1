// The groups of new cells.

// Only those that are large enough to mean something, and have cells on the map.
function unknownGroups(labels, map) {
  if (!labels.data.unknown) return [];
  const {own} = map,
    groupOf = unpack(labels.data.map.group, Int32Array);
  const weights = unpack(labels.data.unknown.weight, Float32Array);
  const weigh = (cells) => sum(cells, (cell) => weights[cell]);
  return labels.data.unknown.groups.flatMap((group, number) => {
    const cells = map.cells.filter((cell) => groupOf[cell] === number);
    if (!cells.length || group.cells < FEW_CELLS) return [];
    const commonest = (things) =>
      byFalling(
        [...grouped(cells, (cell) => things[cell])].map(([node, some]) => ({
          node,
          share: weigh(some) / weigh(cells),
        })),
        ({share}) => share,
      );
    return {
      ...group,
      has: (cell) => groupOf[cell] === number,
      novelty: cells.map((cell) => own.novelty[cell]).sort((a, b) => a - b)[cells.length >> 1],
      nearest: commonest(own.best),
      samples: commonest(own.sample),
      truths: own.truth && commonest(own.truth),
    };
  });
}

function unknownCard(group, labels, map) {
  const fact = (title, shares) => [
    el("dt", title),
    el(
      "dd",
      shares
        .filter(({share}, at) => !at || share >= 0.15)
        .slice(0, 3)
        .map(({node, share}) => `${node.name} (${percent(share)})`)
        .join(", "),
    ),
  ];
  return el(
    ".card",
    el(
      ".lead",
      el(
        "div",
        el("h3", mapLink(map, group.name, group.has)),
        el(
          "dl.facts",
          el("dt", "Cells"),
          el("dd", count(group.cells)),
          el("dt", "Novelty"),
          el("dd", group.novelty.toFixed(1)),
          fact("Nearest", group.nearest),
          labels.samples.length > 1 && fact(labels.unit, group.samples),
          group.truths && fact("True label", group.truths),
        ),
      ),
      map.locator(group.has),
    ),
    group.markers.length
      ? geneList(group.markers, "doublings")
      : el("p.note", "No gene is clearly higher here than in the other cells."),
  );
}

function unknownSection(labels, groups, map) {
  const {unknown, cells} = labels;
  const found = groups.length
    ? "The new ones form the groups below, which may be types or states that the reference " +
      "lacks, or damaged cells. Beside each marker is its lead, in doublings, over the other " +
      "cells and the reference. groups.tsv lists every group."
    : "The verdicts at the top say why.";
  return section(
    "unknown",
    "Unknown cells",
    unknown.own
      ? `${plural(unknown.own, "cell")} (${percent(unknown.own / cells)}) have no label. ` +
          found
      : "There are none.",
    groups.length > 0 &&
      paged(groups, 6, (shown) =>
        el(
          ".cards",
          shown.map((group) => unknownCard(group, labels, map)),
        ),
      ),
  );
}
