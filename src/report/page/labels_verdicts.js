// Whether the model fits each batch, and the known types that have shifted there.

const VERDICT_GRAVITY = {"does not fit": 2, "has no cells": 2, "partly fits": 1, "may fit": 1, fits: 0};

// The worst come first.
function verdictTable(kind, verdicts) {
  const row = (item) => [
    item[kind.toLowerCase()] || NO_GROUP.name,
    el(`span.tag.gravity${VERDICT_GRAVITY[item.verdict]}`, item.verdict),
    count(item.cells),
    ...["labelled", "new", "unsure", "doublet"].map((reason) => percent(item.shares[reason])),
    count(item.empty),
  ];
  const shares = ["#Labelled", "#New", "#Unsure", "#Doublets"];
  return paged(
    byFalling(verdicts, (item) => 2 * VERDICT_GRAVITY[item.verdict] - item.shares.labelled),
    6,
    (shown) =>
      el(".wide", table([kind, "Verdict", "#Cells", ...shares, "#Empty droplets"], shown.map(row))),
  );
}

function verdictSection({data: {verdicts}}) {
  const all = [...verdicts.batches, ...(verdicts.samples || [])];
  return section(
    "verdicts",
    "Does the model fit?",
    "New cells are of types that the reference lacks, and unsure ones lie between its types. " +
      "Doublets do not count towards a verdict. " +
      (all.some((item) => item.verdict === "may fit")
        ? "Where it may fit, the cells are of one type, or of a relative of it: check its markers. "
        : "") +
      (all.some((item) => item.verdict === "partly fits")
        ? "Where it partly fits, find out what the unknown cells are before you compare shares. "
        : "") +
      (all.some((item) => item.verdict === "does not fit")
        ? "Where it does not fit, the reference lacks most cells' types: do not use those labels."
        : ""),
    verdictTable("Batch", verdicts.batches),
    verdicts.samples && verdictTable("Sample", verdicts.samples),
  );
}

function shiftsSection({unit, data: {shifts}}) {
  const row = (item) => [
    item.label,
    item.sample ??
      (item.cohort_batches ? `${item.batch} and ${item.cohort_batches - 1} like it` : item.batch),
    item.shift.toFixed(2),
    item.up.join(", "),
    item.down.join(", "),
  ];
  return (
    shifts?.length > 0 &&
    section(
      "shifts",
      "Shifted types",
      "These cells keep their label, but differ from the reference's cells of that type in the " +
        "genes listed. Genes that move in every sample alike tell of the platform. Those that " +
        "move in only some tell of a state, such as stimulation or disease.",
      paged(shifts, 8, (shown) =>
        el(".wide", table(["Label", unit, "#Shift", "Higher", "Lower"], shown.map(row))),
      ),
    )
  );
}
