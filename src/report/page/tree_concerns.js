// What in a tree needs a human look. Each concern is about some labels of one node.

const LEAST_SUPPORT = 0.5,
  FIRM_SUPPORT = 0.9,
  FEW_CELLS = 10;
const DOUBTED_SHARE = 0.05,
  DOUBTED_CELLS = 5;

// The next best place for a label, as a sentence.
function runnerUpText(tree, label) {
  if (label.margin === null) return "";
  if (label.rival < 0) return "Its next best place is alone at the top.";
  const where = ["equal to", "as a subtype of", "above", "beside"][label.runner_up];
  const {node} = tree.labels[label.rival];
  if (node !== label.node) return `Its next best place is ${where} ${quote(node.name)}.`;
  const how = ["", "narrower than", "broader than", "a type apart from"][label.runner_up];
  return `It may be ${how} the other labels of this type.`;
}

const studiesText = (labels) => listed([...new Set(labels.map((label) => label.study.name))], 2);

// For a label whose node has just been named.
function ownText(label) {
  const isNamesake = [label.name, `${label.name} (${label.study.name})`].includes(label.node.name);
  return `Its label ${isNamesake ? "" : `${quote(label.name)} `}in ${label.study.name}`;
}

function labelsText(labels) {
  return labels.length > 1
    ? `${labels.length} of its labels (${studiesText(labels)})`
    : ownText(labels[0]);
}

const othersText = (labels) =>
  labels.length > 1 ? ` This type has ${plural(labels.length - 1, "more such label")}.` : "";

function conflictsOf(tree, label) {
  return tree
    .matchesOf(label)
    .map((match) => match.conflict && match.other)
    .filter((other) => other && relationOf(label, other) === APART);
}

function conflictText(tree, labels) {
  const verb = labels[0].conflict === CROSSES ? "cuts across" : "partly overlaps";
  const others = listed(conflictsOf(tree, labels[0]).map(labelText), 2) || "other labels";
  return `${ownText(labels[0])} ${verb} ${others}, which no tree can show.${othersText(labels)}`;
}

// Whether two labels conflict with each other alone, and this is the second to say so.
function echoes(tree, label) {
  const [other, another] = conflictsOf(tree, label);
  return other?.number < label.number && !another && conflictsOf(tree, other).length === 1;
}

function doubtText(tree, labels) {
  const [weakest] = labels,
    next = runnerUpText(tree, weakest);
  return (
    `${ownText(weakest)} has ${percent(weakest.support)} support.` +
    `${next && ` ${next}`}${othersText(labels)}`
  );
}

const doubtedCells = (label) => sum(label.doubted, ({cells}) => cells);

function doubtedText(label) {
  const cells = doubtedCells(label),
    likelier = label.doubted.map(({node}) => quote(node.name));
  return (
    `is probably wrong for ${plural(cells, "cell")} (${percent(cells / label.own)}), ` +
    `which resemble ${listed(likelier, 2)}.`
  );
}

function ontologyText({label, other, in_tree: inTree, in_ontology: inOntology}) {
  return (
    `In the tree, ${label ? labelText(label) : "it"} ${RELATIONS[inTree]} ` +
    `${quote(other.name)}. By their terms, it ${RELATIONS[inOntology]} that type.`
  );
}

function misnamedText(label) {
  const {relation, other, more} = label.misnamed;
  return (
    `${ownText(label)} ${RELATIONS[relation]} ${labelText(other)} by their names, but in the ` +
    `tree it ${RELATIONS[relationOf(label, other)]} that label.` +
    (more ? ` The tree also goes against its name with ${plural(more, "more label")}.` : "")
  );
}

function treeConcerns(tree, open) {
  const isOld = (node) => node.labels.some((label) => label.frozen);
  const disagreements = grouped(tree.disagreements, (found) => found.label ?? found.node.labels[0]);
  const checks = [
    {
      kind: "Conflict",
      gravity: 2,
      holds: (label) => label.conflict && !echoes(tree, label),
      tell: (labels) => conflictText(tree, labels),
    },
    {
      kind: "Doubtful",
      gravity: 2,
      holds: (label) => label.support < LEAST_SUPPORT,
      tell: (labels) => doubtText(tree, labels),
    },
    {
      kind: "Mislabelled",
      gravity: 1,
      holds: (label) => doubtedCells(label) >= Math.max(DOUBTED_CELLS, DOUBTED_SHARE * label.own),
      tell: (labels) => `${ownText(labels[0])} ${doubtedText(labels[0])}${othersText(labels)}`,
    },
    {
      kind: "Name",
      gravity: 1,
      holds: (label) => label.misnamed,
      tell: (labels) => `${misnamedText(labels[0])}${othersText(labels)}`,
    },
    {
      kind: "Ontology",
      gravity: 1,
      holds: (label) => disagreements.has(label),
      tell: (labels) =>
        labels
          .flatMap((label) => disagreements.get(label))
          .slice(0, 2)
          .map(ontologyText)
          .join(" "),
    },
    {
      kind: "New type",
      gravity: 1,
      holds: (label) => tree.isGraft && !isOld(label.node),
      tell: (labels) =>
        `${labelsText(labels)} had no equal in the atlas.` +
        (tree.below(labels[0].node).some(isOld) ? " Old types now hang from it." : ""),
    },
    {
      kind: "Few cells",
      gravity: 0,
      holds: (label) => label.usable < FEW_CELLS && (label.support ?? 0) < FIRM_SUPPORT,
      tell: (labels) =>
        `${labelsText(labels)} ${
          labels.length > 1
            ? `have under ${FEW_CELLS} usable cells`
            : `has ${plural(labels[0].usable, "usable cell")}`
        }, too few for a sure place.`,
    },
  ];
  return checks.flatMap(({kind, gravity, holds, tell}) => {
    const found = byFalling(tree.labels.filter(holds), (label) => -(label.support ?? 0));
    return [...grouped(found, (label) => label.node)].map(([node, labels]) => {
      const concern = {
        kind,
        gravity,
        subject: node.name,
        text: tell(labels),
        label: labels[0],
        open: () => open(labels[0]),
      };
      node.concerns.push(concern);
      return concern;
    });
  });
}
