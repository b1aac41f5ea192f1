// The tree as rows that fold, with a search.

const FIRST_ROWS = 60,
  MOST_ROWS = 400,
  MOST_CHIPS = 3,
  MOST_DOTS = 6;

const supportOf = (node) => 1 - greatest(node.labels, (label) => 1 - label.support);

const supportBar = (support) =>
  bar(support, percent(support), support < LEAST_SUPPORT ? "low" : "plain");

// A node's labels, with those of one name together and the commonest first.
function namesakesOf(node) {
  return byFalling([...grouped(node.labels, (label) => label.name).values()], (own) => own.length);
}

const lineageText = (tree, node) =>
  `lineage of ${plural(sum(tree.below(node), (own) => !isLineage(own)), "cell type")}`;

function chips(tree, node) {
  if (isLineage(node)) return el("span.note", lineageText(tree, node));
  const groups = namesakesOf(node),
    rest = sum(groups.slice(MOST_CHIPS), (own) => own.length);
  return [
    groups.slice(0, MOST_CHIPS).map((own) =>
      el(
        "span.chip",
        {
          title: `${own[0].name}: ${listed(
            own.map((label) => label.study.name),
            12,
          )}`,
        },
        own.length > MOST_DOTS
          ? el("span.note", `${own.length}×`)
          : own.map((label) => dot(label.study.colour)),
        el("span.clipped", own[0].name),
      ),
    ),
    rest > 0 && el("span.note", `+${rest}`),
  ];
}

class Outline {
  constructor(tree, details) {
    Object.assign(this, {tree, details, query: "", onlyFlagged: false, most: MOST_ROWS});
    details.onSelect = (node, label) => this.select(node, label);
    this.list = el(".rows", {role: "tree", "aria-label": "Cell types"});
    this.search = el("input", {
      type: "search",
      "aria-label": "Search the tree",
      placeholder: "Search labels, studies or markers",
      oninput: () => this.filter(),
    });
    this.flagged = el("input", {type: "checkbox", onchange: () => this.filter()});
    this.unfoldTop();
  }

  // Opens as many whole levels as fit on a page.
  unfoldTop() {
    const {nodes} = this.tree,
      levels = grouped(nodes, (node) => node.depth);
    let depth = 1,
      rows = levels.get(1).length;
    while (levels.has(depth + 1) && (rows += levels.get(depth + 1).length) <= FIRST_ROWS) depth++;
    this.unfolded = new Set(nodes.filter((node) => node.depth < depth));
  }

  // Keeps the nodes that match, and those above them.
  filter() {
    const query = this.search.value.trim().toLowerCase();
    const textsOf = (node) => [
      node.name,
      ...(node.markers ?? []).map(([gene]) => gene),
      ...node.labels.flatMap((label) => [label.name, label.study.name]),
      ...Object.values(node.term ?? {}),
    ];
    const matches = (node) =>
      (!this.flagged.checked || node.concerns.length) &&
      (node.id === query || textsOf(node).some((text) => text.toLowerCase().includes(query)));
    this.found =
      (query || this.flagged.checked) && new Set(this.tree.nodes.slice(1).filter(matches));
    this.kept = this.found && new Set(this.found);
    if (this.kept) {
      for (const node of this.kept) if (node.parent) this.kept.add(node.parent);
      for (const node of this.kept) this.unfolded.add(node);
    }
    this.draw();
  }

  visible() {
    const {nodes} = this.tree,
      shown = [];
    for (let place = 1; place < nodes.length; ) {
      const node = nodes[place],
        isKept = !this.kept || this.kept.has(node);
      if (isKept) shown.push(node);
      place += isKept && this.unfolded.has(node) ? 1 : node.size;
    }
    return shown;
  }

  // A label is chosen outside the list, which then drops its filters.
  select(node, label) {
    if (label) {
      this.search.value = "";
      this.flagged.checked = this.found = this.kept = false;
    }
    for (let above = node.parent; above; above = above.parent) this.unfolded.add(above);
    this.selected = node;
    this.most = Math.max(this.most, this.visible().indexOf(node) + 20);
    this.details.show(node, label);
    this.draw(node, "name");
    requestAnimationFrame(() => {
      const row = this.list.querySelector("[aria-selected=true]"),
        box = this.list;
      if (
        row &&
        Math.abs(row.offsetTop - box.scrollTop - box.clientHeight / 2) >
          box.clientHeight / 2 - row.offsetHeight
      )
        box.scrollTop = row.offsetTop - box.clientHeight / 3;
    });
  }

  fold(node) {
    if (!this.unfolded.delete(node)) this.unfolded.add(node);
    this.draw(node, "fold");
  }

  row(node) {
    const isOpen = this.unfolded.has(node);
    const concerns = (isOpen ? [node] : this.tree.below(node)).flatMap((own) => own.concerns),
      kinds = new Set(concerns.map((concern) => concern.kind));
    const isPassed = this.found && !this.found.has(node);
    const classes = `.row${isPassed ? ".passed" : ""}${isLineage(node) ? ".lineage" : ""}`;
    const fold = (event) => {
      event.stopPropagation();
      this.fold(node);
    };
    return el(
      classes,
      {
        role: "treeitem",
        "aria-level": node.depth,
        "aria-selected": String(node === this.selected),
        "aria-expanded": node.children.length > 0 && String(isOpen),
        onclick: () => this.select(node),
      },
      el(
        "span.title",
        el("span.indent", {style: `width:${18 * Math.min(node.depth - 1, 10)}px`}),
        node.children.length
          ? el("button.fold", {
              type: "button",
              onclick: fold,
              "aria-label": `${isOpen ? "Fold" : "Unfold"} ${node.name}`,
            })
          : el("span.fold"),
        el("button.name.clipped", {type: "button", title: node.name}, node.name),
        !isOpen && node.size > 1 && el("span.note", `+${node.size - 1}`),
        kinds.size > 0 &&
          el(
            `span.flag.gravity${greatest(concerns, (own) => own.gravity)}`,
            {title: [...kinds].join(", ")},
            "!",
          ),
      ),
      el("span.chips", chips(this.tree, node)),
      el("span.number", count(node.cells)),
      this.tree.hasSupport && !isLineage(node) ? supportBar(supportOf(node)) : el("span"),
    );
  }

  // If the focus was in the list, it goes to that node's button of that class.
  draw(node, part) {
    const shown = this.visible(),
      hadFocus = this.list.contains(document.activeElement);
    const rows = shown.slice(0, this.most).map((own) => this.row(own));
    const more = () => {
      this.most += MOST_ROWS;
      this.draw();
    };
    refill(
      this.list,
      rows,
      !shown.length && el("p.note", "No cell type matches."),
      shown.length > rows.length &&
        button(`Show more (${count(shown.length - rows.length)} left)`, more, "more"),
    );
    if (hadFocus) rows[shown.indexOf(node)]?.querySelector(`.${part}`).focus({preventScroll: true});
  }

  // The rows that are shown, with every label.
  picture() {
    const shown = this.visible(),
      places = new Map(shown.map((node, at) => [node, 46 + 22 * at]));
    const xOf = (node) => 12 + 18 * node.depth;
    const cellsX = greatest(shown, (node) => xOf(node) + widthOf(fit(node.name, 320))) + 80;
    let right = cellsX + 480;
    const labels = (node) => {
      let x = cellsX + 84;
      const parts = namesakesOf(node).map((own) => {
        const text = fit(own[0].name, 200),
          dots = own.map((label) =>
            svg("circle", {cx: (x += 10) - 6, cy: -4, r: 4, fill: label.study.colour}),
          );
        return [dots, words((x += widthOf(text) + 16) - widthOf(text) - 14, 0, text)];
      });
      right = Math.max(right, x);
      return parts;
    };
    const rows = shown.map((node) =>
      svg(
        "g",
        {transform: `translate(0,${places.get(node)})`},
        svg("path", {
          fill: "none",
          stroke: "#9aa4af",
          d:
            `M${xOf(node) - 14} ` +
            `${(places.get(node.parent) ?? 26) + 5 - places.get(node)}V-4h10`,
        }),
        words(xOf(node), 0, fit(node.name, 320), isLineage(node) ? {"font-style": "italic"} : {}),
        words(cellsX, 0, count(node.cells), AT_END),
        this.tree.hasSupport &&
          !isLineage(node) &&
          words(cellsX + 60, 0, percent(supportOf(node)), AT_END),
        labels(node),
      ),
    );
    const bottom = 46 + 22 * shown.length,
      key = legend(12, bottom, right - 24, this.tree.studies);
    return figure(
      "The tree",
      Math.ceil(right),
      bottom + key.height + 8,
      svg(
        "g",
        {"font-weight": "bold"},
        words(12, 20, "Cell type"),
        words(cellsX, 20, "Cells", AT_END),
        this.tree.hasSupport && words(cellsX + 60, 20, "Support", AT_END),
        words(cellsX + 84, 20, "The studies' labels"),
      ),
      rows,
      key.items,
    );
  }

  section(edits) {
    const {tree} = this,
      unfold = (nodes) => {
        this.unfolded = new Set(nodes);
        this.draw();
      };
    const about =
      "Labels in one row name the same cell type, and an indented type is part of the " +
      "one above. " +
      (tree.nodes.some(isLineage) ? "No study names the lineages, in italics. " : "") +
      "Click a row for its evidence and markers, or to edit it." +
      (tree.hasSupport
        ? " Support is how " +
          "often a row's weakest label keeps its place when noise is added to the evidence."
        : "");
    const names = greatest(tree.nodes, (node) => 1.35 * widthOf(node.name) + 18 * node.depth) + 60;
    return section(
      "tree",
      "Tree",
      about,
      el(
        ".controls",
        this.search,
        button("Unfold all", () => unfold(tree.nodes)),
        button("Fold all", () => unfold([])),
        el("label.field", this.flagged, "Only flagged"),
        el("span.gap"),
        saveButton("tree", () => this.picture()),
      ),
      el(
        ".browser",
        el(
          ".outline",
          {style: `--names:min(${Math.ceil(Math.max(names, 160))}px,42%)`},
          el(
            ".row.heading",
            el("span", "Cell type"),
            el("span", "The studies' labels"),
            el("span.number", "Cells"),
            el("span.number", tree.hasSupport && "Support"),
          ),
          this.list,
          tree.studies.length <= PALETTE.length &&
            el(
              ".key",
              tree.studies.map((study) =>
                el("span.chip", dot(study.colour), el("span.clipped", study.name)),
              ),
            ),
        ),
        this.details.element,
      ),
      edits,
    );
  }
}
