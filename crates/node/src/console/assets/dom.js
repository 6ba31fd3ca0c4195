// Elements are built, never parsed. Every string passes through `reveal`, so no page can forget to.

// Controls, unassigned and ignorable code points, the blank Braille cell, and every space but the plain one.
const HIDDEN = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,32})/u;
// Past this many in one text, marks are written without an element each.
const MARKS_MAX = 500;

function codePoint(character) {
  return `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}

function reveal(text) {
  const nodes = [];
  let rest = "";
  text.split(HIDDEN).forEach((part, index) => {
    const shown = index % 2 ? [...part].map(codePoint).join(" ") : part;
    if (index >= 2 * MARKS_MAX) {
      rest += index % 2 ? `⟦${shown}⟧` : shown;
    } else {
      nodes.push(index % 2 ? h("mark.hidden", { title: "A hidden character" }, new Text(shown)) : shown);
    }
  });
  return [...nodes, rest];
}

/** Replaces an element's content. Lists are flattened, and false, null and undefined left out. */
export function fill(element, ...children) {
  const content = new DocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) content.append(child);
    else if (child !== false && child != null) content.append(...reveal(String(child)));
  }
  element.replaceChildren(content);
  return element;
}

/** `h("a.button", {href}, "text")`: a tag with its classes, optional properties, then content. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const { style, ...properties } = children[0]?.constructor === Object ? children.shift() : {};
  Object.assign(element, properties);
  Object.assign(element.style, style);
  return fill(element, children);
}

export function card(title, ...content) {
  return h("section.card", h("h2", title), content);
}

export function empty(text) {
  return h("p.empty", text);
}

/** A verdict or a state, coloured by `tone`. */
export function badge(text, tone = text) {
  return h(`span.badge.${tone}`, text);
}

/** Names and values. A pair whose value is absent is left out. */
export function pairs(rows) {
  const present = rows.filter(([, value]) => value != null && value !== false);
  return h("dl.pairs", present.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

export function table(head, rows) {
  const line = (tag, cells) => h("tr", cells.map((cell) => h(tag, cell)));
  return h("div.scroll", h("table", h("thead", line("th", head)), h("tbody", rows.map((row) => line("td", row)))));
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}

export function textInput(properties) {
  return h("input", { autocapitalize: "off", autocomplete: "off", spellcheck: false, ...properties });
}

/** `options` are pairs of a value and its label. */
export function select(name, options, chosen) {
  return h("select", { name }, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** A form that hands `submit` its filled fields. */
export function form(classes, submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value !== "")));
  };
  return h(`form.${classes}`, { onsubmit }, content);
}

/** Asks before `act`, and stays open with the reason if that fails. */
export function confirm({ title, verb, tone = "primary", act }, ...content) {
  const problem = h("p.problem", { role: "alert" });
  const yes = h(`button.${tone}`, verb);
  const submit = async (fields) => {
    yes.disabled = true;
    try {
      await act(fields);
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
      yes.disabled = false;
    }
  };
  const no = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");
  const question = form("question", submit, h("h2", title), content, problem, h("div.actions", no, yes));
  const dialog = h("dialog", { onclose: () => dialog.remove() }, question);
  document.body.append(dialog);
  dialog.showModal();
  // Focus on Cancel has scrolled a long question to its end.
  dialog.scrollTop = 0;
}
