"""A report in the browser, used as a person would use it."""

import json
from xml.etree import ElementTree

from harness import read_table

HELPERS = """
window.all = (selector) => [...document.querySelectorAll(selector)];
window.one = (selector, text) => {
  const found = all(selector).find((element) => text === null || element.textContent === text);
  if (!found) throw new Error(`there is no ${selector} ${text}`);
  found.scrollIntoView({block: "center", inline: "center"});
  return found;
};
window.middle = (element) => {
  const box = element.getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
};
"""

# Works one control of each kind that is, or comes to be, on the page. Each must change the page,
# move it or save a file; gives the kinds that did, and those that did not.
WORK_EVERY_CONTROL = """(async () => {
  const worked = {}, sections = all("section").map((section) => section.id);
  const kindOf = (control) => [control.closest("section, nav").id,
    control.closest("aside, .card, td")?.tagName, control.tagName, control.getAttribute("class"),
    control.matches(".plain, .primary, a") ? control.textContent : "",
    control.matches(".stage *, aside select, .fold") ? "" : control.ariaLabel, control.type,
    control.matches("button.plain, select") && all(".frame").indexOf(control.closest(".frame")),
  ].join();
  const state = () => [document.body.innerHTML, scrollY, window.saves].join();
  const controls = () => all("a, button, select, input, g.pointing");
  const {createObjectURL} = URL;
  URL.createObjectURL = (blob) => (window.saves = (window.saves ?? 0) + 1, createObjectURL(blob));
  for (let control; (control = controls().findLast((own) => !(kindOf(own) in worked)));) {
    const kind = kindOf(control);
    const send = (event) => control.dispatchEvent(new MouseEvent(event, {bubbles: true}));
    if (control.matches("a")) {
      worked[kind] = sections.includes(control.hash.slice(1));
      continue;
    }
    if (control.textContent === "Unfold all") one("button", "Fold all").click();
    scrollTo(0, control.closest("#concerns") ? 0 : 1e6);
    let before = state();
    if (control.matches("select")) {
      worked[kind] = true;
      for (let turn = 0; turn < Math.min(control.length, 8) && control.isConnected; turn++) {
        control.selectedIndex = (control.selectedIndex + 1) % control.length;
        before = state();
        send("change");
        // The form's lists do nothing until its button is pressed.
        worked[kind] &&= state() !== before || Boolean(control.closest(".form"));
      }
    } else if (control.type === "search") {
      control.value = "no such label";
      send("input");
      worked[kind] = state() !== before;
      control.value = "";
      send("input");
    } else if (control.type === "text") {
      control.value = `typed in ${control.ariaLabel}`;
      control.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
      worked[kind] = state() !== before;
    } else {
      send("click");
      await new Promise((resume) => setTimeout(resume));
      worked[kind] = state() !== before || control.matches("[aria-pressed=true], .rows .name");
      if (control.type === "checkbox") control.click();
    }
  }
  return [true, false].map((did) => Object.keys(worked).filter((kind) => worked[kind] === did));
})()"""


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        browser.open(folder / "report.html")
        browser.run(HELPERS)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            assert self.browser.run("all('script, img, iframe, link').length") == 3
            assert self.browser.run("window.hit") is None
            assert not self.browser.errors
            assert self.browser.requests == [self.browser.address]
            shown = self.browser.run("document.querySelector('main').innerHTML")
            assert not [slip for slip in ("undefined", "NaN", "[object") if slip in shown]

    def _one(self, selector, text=None):
        return f"one({json.dumps(selector)}, {json.dumps(text)})"

    def texts(self, selector):
        return self.browser.run(f"all({json.dumps(selector)}).map((own) => own.textContent)")

    def rows(self, selector):
        """The text of each child of each such element."""
        return self.browser.run(
            f"all({json.dumps(selector)}).map((row) => [...row.children].map((c) => c.textContent))"
        )

    def click(self, selector, text=None):
        self.browser.point(*self.browser.run(f"middle({self._one(selector, text)})"), click=True)

    def choose(self, selector, option):
        self.browser.run(f"""{{
          const list = {self._one(selector)};
          const texts = [...list.options].map((own) => own.textContent);
          list.value = list.options[texts.indexOf({json.dumps(option)})].value;
          list.dispatchEvent(new Event("change"));
        }}""")

    def type(self, selector, text):
        self.browser.run(f"{self._one(selector)}.select()")
        self.browser.call("Input.insertText", text=text)

    def tip(self, selector, text=None):
        """The lines that show while the mouse is over an element."""
        self.browser.point(*self.browser.run(f"middle({self._one(selector, text)})"))
        return self.texts("#tip:not([hidden]) div")

    def heat(self, section):
        """The numbers in a section's first heat map, by the names of their row and column."""
        rows, columns, numbers = self.browser.run(f"""{{
          const picture = {self._one(f"#{section} .stage svg")};
          const texts = (selector) => [...picture.querySelectorAll(selector)];
          const grid = texts("g > path")[0].getBBox();
          const names = (some) => some.map((text) => text.textContent);
          const rows = texts(":scope > [text-anchor=end]"), size = grid.height / rows.length;
          [names(rows), names(texts(":scope > text[transform]:not([font-weight])")),
            texts("g > [font-size]").map((text) => [...["y", "x"].map((side) =>
              Math.floor(text.getAttribute(side) / size)), Number(text.textContent)])];
        }}""")
        return {(rows[row], columns[column]): number for row, column, number in numbers}

    def save(self, selector, text):
        self.click(selector, text)
        return self.browser.downloaded()

    def save_table(self, selector, text):
        return read_table(self.save(selector, text))

    def save_svg(self, selector):
        """The texts in the saved figure, which must be well-formed SVG."""
        picture = ElementTree.parse(self.save(f"{selector} button", "Save SVG")).getroot()
        assert picture.tag == "{http://www.w3.org/2000/svg}svg"
        assert not picture.findall(".//{*}script")
        return [text.text for text in picture.findall(".//{*}text")]

    def work_every_control(self):
        worked, failed = self.browser.run(WORK_EVERY_CONTROL)
        assert not failed
        return worked
