// What is known about one node: its markers, its labels, and the evidence for one of them.

const LEAST_MATCH = 0.02,
  FIRST_LABELS = 4;

const studyTag = (study) => el("span.study", {title: study.name}, dot(study.colour), study.name);

const termNote = (term) => term && el("p.note", `${term.name} (${term.id})`);

function geneList(markers, unit = "standard deviations") {
  return el(
    ".genes",
    markers.map(([gene, effect]) =>
      el(
        "span.gene",
        {title: `${effect.toFixed(2)} ${unit} above other cells`},
        gene,
        el("span.note", effect.toFixed(1)),
      ),
    ),
  );
}

class Details {
  constructor(tree, map, corrections, editor) {
    Object.assign(this, {tree, map, corrections, editor});
    this.element = el("aside", {"aria-live": "polite"});
    corrections.onChange = () => this.show(this.node, this.label);
  }

  markers(node) {
    if (node.isAdded) return el("p.note", "The next run will find them.");
    if (!node.markers) return el("p.note", "This run had no genes to find markers in.");
    if (!node.markers.length) return el("p.note", "No gene marks it in every study that has it.");
    return geneList(node.markers);
  }

  labels(node) {
    const {hasSupport, isGraft} = this.tree;
    const row = (label) => [
      [
        el(
          "button.link",
          {
            type: "button",
            "aria-pressed": String(label === this.label),
            onclick: () => this.show(node, label),
          },
          label.name,
        ),
        isGraft && !label.frozen && el("span.tag.gravity0", "new"),
      ],
      studyTag(label.study),
      count(label.cells),
      hasSupport && supportBar(label.support),
    ];
    const headings = ["Label", "Study", "#Cells", hasSupport ? "#Support" : ""];
    const labels = byFalling(node.labels, (label) => -(label.support ?? 0));
    if (labels.indexOf(this.label) >= FIRST_LABELS)
      labels.unshift(...labels.splice(labels.indexOf(this.label), 1));
    return pagedTable(labels, FIRST_LABELS, headings, row);
  }

  members(node) {
    const row = (child) => [
      button(child.name, () => this.onSelect(child), "link"),
      count(child.cells),
    ];
    return pagedTable(node.children, 12, ["Cell type", "#Cells"], row);
  }

  // The relation in the tree, or the curator's. Choosing another is a correction.
  relation(label, match) {
    const {corrections} = this,
      inTree = relationOf(label, match.other);
    const stated = corrections.between(label, match.other);
    const list = choice(
      `How it stands to ${labelText(match.other)}`,
      RELATIONS,
      stated ?? inTree,
      (relation) => {
        const problem = corrections.add(label, relation, match.other);
        if (!problem) return;
        list.value = stated ?? inTree;
        list.after(el("div.problem", {role: "alert"}, problem));
      },
    );
    list.classList.toggle("corrected", stated !== undefined);
    const remark = match.conflict
      ? ["", "they overlap", "they cut across"][match.conflict]
      : match.byCells !== inTree &&
        `this pair alone: ${["same", "inside", "contains", "apart"][match.byCells]}`;
    return [list, remark && el("div.note", remark)];
  }

  // What an atlas's model says of the label's cells.
  cells(label) {
    const shares = label.leaves.map(
      ({node, cells}) => `${node.name} (${percent(cells / label.own)})`,
    );
    return [
      label.node.children.length > 0 &&
        shares.length > 0 &&
        el("p.remark", `Its cells' likeliest leaves are ${listed(shares, 5)}.`),
      label.doubted.length > 0 && el("p.remark", `It ${doubtedText(label)}`),
    ];
  }

  evidence(label) {
    const matches = this.tree
      .matchesOf(label)
      .filter(
        (match) => Math.max(match.sent, match.received) >= LEAST_MATCH || match.byCells !== APART,
      );
    const next = this.tree.hasSupport && runnerUpText(this.tree, label);
    const row = (match) => [
      this.relation(label, match),
      [
        button(match.other.name, () => this.onSelect(match.other.node, match.other), "link"),
        studyTag(match.other.study),
      ],
      percent(match.sent),
      percent(match.received),
    ];
    return [
      el("h4", `Evidence for ${labelText(label)}`),
      this.cells(label),
      next && el("p.remark", next),
      el(
        "p.note",
        matches.length
          ? "“Out” is the share of its cells that transport pairs with the " +
              "other label's, and “In” the reverse. Change a relation to correct it."
          : "Transport pairs its cells with no label of another study.",
      ),
      matches.length > 0 &&
        pagedTable(matches, 6, ["In the tree, it", "Other label", "#Out", "#In"], row),
    ];
  }

  show(node, label = byFalling(node.labels, (own) => -(own.support ?? 0))[0]) {
    const {map} = this,
      has = (cell) => contains(node, map.labelOf(cell).node);
    const top = node === this.node ? this.element.scrollTop : 0,
      above = [];
    Object.assign(this, {node, label});
    for (let own = node.parent; own.parent; own = own.parent) above.unshift(own.name);
    const labels = (isLineage(node) ? this.tree.below(node) : [node]).flatMap((own) => own.labels);
    const studies = new Set(labels.map((own) => own.study)).size;
    const toggle = () => {
      this.isEditing = !this.isEditing;
      this.show(node, label);
      this.element.querySelector(this.isEditing ? ".editor input" : ".edit").focus();
    };
    refill(
      this.element,
      el(
        ".lead",
        el(
          "div",
          above.length > 0 && el("p.note", `${above.join(" › ")} ›`),
          el("h3", node.name),
          termNote(node.term),
          el(
            "p.note",
            `${node.id} · ${plural(node.cells, "cell")} · ` +
              `${isLineage(node) ? "a lineage, with types" : "labelled"} in ${studies} of ` +
              `${this.tree.studies.length} studies`,
          ),
          map &&
            button("Show on the map", () => {
              map.highlight({name: node.name, has});
              reveal("map");
            }),
          " ",
          button(this.isEditing ? "Stop editing" : "Edit", toggle, "plain.edit"),
        ),
        map?.locator(has),
      ),
      this.isEditing && this.editor.form(node, label),
      node.concerns.map((concern) =>
        el("p.remark", el(`span.tag.gravity${concern.gravity}`, concern.kind), " ", concern.text),
      ),
      el("h4", "Markers"),
      this.markers(node),
      isLineage(node)
        ? [el("h4", "Members"), this.members(node)]
        : [el("h4", "Labels"), this.labels(node), this.evidence(label)],
    );
    this.element.scrollTop = top;
  }
}
