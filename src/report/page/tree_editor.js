// The curator's edits of the tree itself, which save as a tree.tsv for --tree.

class Editor {
  constructor(tree, command) {
    Object.assign(this, {tree, command, element: el("div", {id: "edits"}), history: []});
    this.lastId = greatest(tree.nodes, (node) => Number(node.id.match(/^n(\d{1,15})$/)?.[1] ?? 0));
    for (const node of tree.nodes) node.isPlaceholder = isLineage(node) && node.size === 1;
    addEventListener("beforeunload", (event) => this.isUnsaved && event.preventDefault());
  }

  // Links the nodes again, without those that the edits have left with nothing.
  settle(nodes, node, label) {
    const {tree} = this,
      kept = new Set([tree.root]);
    for (const own of [...tree.labels.map((l) => l.node), ...nodes.filter((n) => n.isPlaceholder)])
      for (let above = own; !kept.has(above); above = above.parent) kept.add(above);
    const left = nodes.filter((own) => kept.has(own)),
      numbers = new Map(left.map((own, number) => [own, number]));
    for (const own of left) own.parent = numbers.get(own.parent);
    tree.link(left);
    this.isUnsaved = this.history.length > 0;
    this.draw();
    if (!left.includes(node)) node = tree.nodes[1];
    this.onChange(node, label?.node === node ? label : undefined);
  }

  // `change` may add to the list of nodes, and gives the one to show.
  edit(text, node, label, change) {
    const {tree} = this,
      nodes = [...tree.nodes];
    const before = {
      nodes: nodes.map((own) => [own, {name: own.name, parent: own.parent}]),
      places: tree.labels.map((own) => own.node),
    };
    this.history.push({text, node, label, ...before});
    this.settle(nodes, change(nodes) ?? node, label);
  }

  undo() {
    const {nodes, places, node, label} = this.history.pop();
    for (const own of this.tree.labels) own.node = places[own.number];
    this.settle(
      nodes.map(([own, was]) => Object.assign(own, was)),
      node,
      label,
    );
  }

  newNode(nodes, name, parent) {
    nodes.push({id: `n${++this.lastId}`, name, parent, concerns: [], isAdded: true});
    return nodes.at(-1);
  }

  // Why the program would refuse a name, or "".
  faultOf(name, node) {
    if (!name) return "Type a name first.";
    const isTaken = (own) => own !== node && own.name.normalize() === name.normalize();
    return this.tree.nodes.some(isTaken) ? `Another node is called ${quote(name)}.` : "";
  }

  rename(node, label, name) {
    this.edit(`Renamed ${quote(node.name)} to ${quote(name)}`, node, label, () => {
      node.name = name;
    });
  }

  move(node, label, parent) {
    const where = parent.parent ? `under ${quote(parent.name)}` : "to the top";
    this.edit(`Moved ${quote(node.name)} ${where}`, node, label, () => {
      node.parent = parent;
    });
  }

  addAbove(node, label, name) {
    this.edit(`Added ${quote(name)} above ${quote(node.name)}`, node, label, (nodes) => {
      node.parent = this.newNode(nodes, name, node.parent);
      return node.parent;
    });
  }

  remove(node) {
    this.edit(`Removed ${quote(node.name)}`, node, undefined, (nodes) => {
      for (const child of node.children) child.parent = node.parent;
      nodes.splice(nodes.indexOf(node), 1);
      return node.children[0];
    });
  }

  // Without a target, the label gets a node of its own, beside its old one.
  moveLabel(label, target) {
    let {name} = label;
    while (!target && this.faultOf(name)) name = `${name} (${label.study.name})`;
    const text = `Moved ${labelText(label)} to ${target ? quote(target.name) : "a new node"}`;
    this.edit(text, label.node, label, (nodes) => {
      label.node = target ?? this.newNode(nodes, name, label.node.parent);
      return label.node;
    });
  }

  download() {
    const {tree} = this,
      hasTerms = "term" in tree.labels[0];
    const row = (node, label) => [
      node.id,
      node.parent.id,
      label?.study.name ?? "",
      label?.name ?? "",
      node.name,
      label?.cells ?? 0,
      ...(hasTerms ? [node.term?.id ?? "", node.term?.name ?? "", label?.term ?? ""] : []),
    ];
    const header = ["node", "parent", "batch", "label", "name", "cells"];
    saveTable("tree.tsv", [
      [...header, ...(hasTerms ? ["term", "term_name", "label_term"] : [])],
      ...tree.nodes
        .slice(1)
        .flatMap((node) => (isLineage(node) ? [row(node)] : node.labels.map((l) => row(node, l)))),
    ]);
    this.isUnsaved = false;
  }

  draw() {
    const {history} = this;
    refill(
      this.element,
      history.length > 0 && [
        el(
          ".controls",
          button("Download tree.tsv", () => this.download(), "primary"),
          button("Undo", () => this.undo()),
          el("span", `${plural(history.length, "edit")}. Last: ${history.at(-1).text}.`),
        ),
        el(
          "p.note",
          ...(this.command === "graft"
            ? ["Put it in this atlas's folder, and the next graft keeps it; or run "]
            : ["Then run "]),
          el("code", "cellarbor atlas --tree tree.tsv"),
          " with the studies' files and options, for this tree's model and report. Until then, " +
            "markers, support and flags are those from before the edits.",
        ),
      ],
    );
  }

  // The controls for one node, and for the chosen one of its labels.
  form(node, label) {
    const {tree} = this,
      problem = el("p.problem", {role: "alert"});
    const named = (title, value, action, owner, change) => {
      const submit = () => {
        const name = input.value.trim();
        refill(problem, this.faultOf(name, owner));
        if (!problem.textContent && name !== value) change(name);
      };
      const onkeydown = (event) => event.key === "Enter" && !event.isComposing && submit();
      const input = el("input", {type: "text", "aria-label": title, placeholder: title, onkeydown});
      input.value = value;
      return [input, button(action, submit)];
    };
    // `targets` are [text, node].
    const placed = (title, targets, action, change) => {
      const texts = [`${title}…`, ...targets.map(([text]) => text)];
      const list = choice(title, texts, 0, () => refill(problem));
      const submit = () =>
        Number(list.value)
          ? change(targets[list.value - 1][1])
          : refill(problem, "Choose a place first.");
      return targets.length > 0 && [list, button(action, submit)];
    };
    const others = (isFit) =>
      byName(tree.nodes.slice(1).filter(isFit)).map((own) => [own.name, own]);
    return el(
      ".editor.form",
      named("Name", node.name, "Rename", node, (name) => this.rename(node, label, name)),
      placed(
        "New parent",
        [
          ...(node.parent === tree.root ? [] : [["(the top)", tree.root]]),
          ...others((own) => own !== node.parent && !contains(node, own)),
        ],
        "Move",
        (parent) => this.move(node, label, parent),
      ),
      named("Name of a new lineage", "", "Add above", null, (name) =>
        this.addAbove(node, label, name),
      ),
      label
        ? placed(
            `Other node for ${labelText(label)}`,
            [...(node.labels[1] ? [["(a new one)"]] : []), ...others((own) => own !== node)],
            "Move label",
            (target) => this.moveLabel(label, target),
          )
        : button("Remove it, and keep its members", () => this.remove(node), "plain.whole"),
      problem,
    );
  }
}
