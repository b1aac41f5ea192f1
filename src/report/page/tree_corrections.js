// The curator's corrections, which save as a file for --constraints. A rule is {a, relation, b}.

function disjointSets() {
  const above = new Map();
  const find = (item) => {
    let top = item;
    while (above.has(top)) top = above.get(top);
    if (top !== item) above.set(item, top);
    return top;
  };
  return {find, unite: (a, b) => find(a) !== find(b) && above.set(find(a), find(b))};
}

// Whether some tree obeys the rules, by the method of tree/rules.c: each set that nesting connects
// needs a top, which is inside none of the set and apart from none.
function canObey(rules) {
  const equals = disjointSets();
  for (const {a, relation, b} of rules) if (relation === SAME) equals.unite(a, b);
  let open = rules
    .filter((rule) => rule.relation !== SAME)
    .map(({a, relation, b}) => ({a: equals.find(a), relation, b: equals.find(b)}));
  while (open.length) {
    const clades = disjointSets(),
      barred = new Set();
    for (const {a, relation, b} of open) if (relation === INSIDE) clades.unite(a, b);
    open = open.filter(({a, b}) => clades.find(a) === clades.find(b));
    for (const {a, relation, b} of open) barred.add(a).add(relation === APART ? b : a);
    const tops = [
      ...grouped(
        open.flatMap(({a, b}) => [a, b]),
        clades.find,
      ).values(),
    ].map((clade) => clade.find((label) => !barred.has(label)));
    if (tops.includes(undefined)) return false;
    const placed = new Set(tops);
    open = open.filter(({a, b}) => !placed.has(a) && !placed.has(b));
  }
  return true;
}

// Rules that keep the relations that some labels have in the tree.
function fixedRules(labels) {
  const firsts = new Map(labels.map((label) => [label.node, label]));
  const rules = labels.map((a) => ({a, relation: SAME, b: firsts.get(a.node)}));
  const firstAbove = ({node}) => {
    do node = node.parent;
    while (node && !firsts.has(node));
    return firsts.get(node);
  };
  for (const [parent, siblings] of grouped(firsts.values(), firstAbove))
    siblings.forEach((a, at) => {
      if (parent) rules.push({a, relation: INSIDE, b: parent});
      for (const b of siblings.slice(0, at)) rules.push({a, relation: APART, b});
    });
  return rules;
}

const joins = (rule, a, b) => (rule.a === a && rule.b === b) || (rule.a === b && rule.b === a);

class Corrections {
  constructor(tree, given, command) {
    Object.assign(this, {tree, command, list: el("div"), isSaved: true});
    this.rules = given.map(([a, relation, b]) => ({
      a: tree.labels[a],
      relation,
      b: tree.labels[b],
      wasGiven: true,
    }));
    addEventListener("beforeunload", (event) => this.isSaved || event.preventDefault());
  }

  // The stated relation of a to b, if there is one.
  between(a, b) {
    const rule = this.rules.find((own) => joins(own, a, b));
    return rule && (rule.a === a ? rule.relation : reversed(rule.relation));
  }

  // Replaces what was said of these two. Returns why not, if the program would refuse the result.
  add(a, relation, b) {
    if (a === b) return "Choose two different labels.";
    const rule = relation === AROUND ? {a: b, relation: INSIDE, b: a} : {a, relation, b};
    const rules = [rule, ...this.rules.filter((own) => !joins(own, a, b))];
    if (!canObey(rules)) return "No tree can have both this and the other corrections.";
    const levels = this.tree.studies.flatMap((study) =>
      fixedRules(study.labels.filter((label) => label.has_levels)),
    );
    if (!canObey([...rules, ...levels]))
      return "The tree keeps the nesting of each study's own levels, and this would change it.";
    if (
      !canObey([...rules, ...levels, ...fixedRules(this.tree.labels.filter((own) => own.frozen))])
    )
      return "A graft keeps the relations of the atlas's labels, and this would change one.";
    this.change(rules);
    return "";
  }

  change(rules) {
    Object.assign(this, {rules, isSaved: !rules.length});
    this.draw();
    this.onChange();
  }

  download() {
    const word = {[SAME]: "equal", [INSIDE]: "nested", [APART]: "apart"};
    saveTable("constraints.tsv", [
      ["batch_a", "label_a", "relation", "batch_b", "label_b"],
      ...this.rules.map(({a, relation, b}) => [
        a.study.name,
        a.name,
        word[relation],
        b.study.name,
        b.name,
      ]),
    ]);
    this.isSaved = true;
  }

  draw() {
    const named = (label) => [label.name, studyTag(label.study)];
    const row = (rule) => [
      named(rule.a),
      el("b", RELATIONS[rule.relation]),
      named(rule.b),
      el(
        "span.note",
        rule.wasGiven
          ? "given to this run"
          : relationOf(rule.a, rule.b) === rule.relation
            ? "confirms the tree"
            : "changes the tree",
      ),
      button("Remove", () => this.change(this.rules.filter((own) => own !== rule))),
    ];
    refill(
      this.list,
      !this.rules.length
        ? el("p.note", "There are none yet.")
        : [
            pagedTable(this.rules, 20, ["Label", "", "Other label", "", "#"], row),
            el(
              ".controls",
              button("Download constraints.tsv", () => this.download(), "primary"),
              el(
                "span",
                `Then run the same ${this.command} again, `,
                this.tree.isCurated ? "without --tree and with " : "with ",
                el(
                  "code",
                  "--constraints constraints.tsv --force",
                  !this.tree.hasSupport && !this.tree.isCurated && " --tree-method search",
                ),
              ),
            ),
          ],
    );
  }

  // Lists of the studies, and of the chosen one's labels.
  picker(title, study) {
    const picker = {element: el("span.controls")},
      {studies} = this.tree;
    const labels = el("span"),
      choose = (own) => {
        const sorted = byName(studies[own].labels);
        [picker.label] = sorted;
        refill(
          labels,
          choice(
            `${title} label`,
            sorted.map((label) => label.name),
            0,
            (label) => (picker.label = sorted[label]),
          ),
        );
      };
    choose(study);
    picker.element.append(
      choice(
        `${title} study`,
        studies.map((own) => own.name),
        study,
        choose,
      ),
      labels,
    );
    return picker;
  }

  section() {
    const first = this.picker("First", 0);
    const second = this.picker("Second", Number(this.tree.studies.length > 1));
    const problem = el("p.problem", {role: "alert"});
    const relation = choice("Relation", RELATIONS, SAME, () => refill(problem));
    this.draw();
    return section(
      "corrections",
      "Corrections",
      "Where you know better, say so here or beside a label's evidence. The next run obeys every " +
        "correction and places the other labels around them. Closing this page forgets them.",
      el(
        ".controls.form",
        first.element,
        relation,
        second.element,
        button("Add", () =>
          refill(problem, this.add(first.label, Number(relation.value), second.label)),
        ),
      ),
      problem,
      this.list,
    );
  }
}
