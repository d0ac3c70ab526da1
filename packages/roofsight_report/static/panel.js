// What a click on a building shows. A user's text only ever becomes a text node.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

function swatch(colour) {
  const node = element("i", { className: "swatch" });
  node.style.background = colour;
  return node;
}

function bar(label, percent) {
  const fill = element("i");
  fill.style.width = `${percent}%`;
  const figure = percent > 99 ? ">99%" : percent < 1 ? "<1%" : `${percent}%`;
  return element("div", { className: "bar" },
    element("span", {}, label), element("span", { className: "track" }, fill), element("b", {}, figure));
}

function describeBuilding(data, outlines, b, current, close) {
  const lines = (columns) => columns.filter(({ codes }) => codes[b] >= 0).map(({ label, values, codes }) =>
    element("p", {}, label ? element("span", { className: "label" }, `${label}: `) : null, values[codes[b]]));
  const pictures = [["Before", data.before], ["After", data.imagery]].filter(([, imagery]) => imagery);
  const figures = pictures.map(([caption, imagery]) => element("figure", {},
    closeUp(imagery, outlines, b, 400), data.before ? element("figcaption", {}, caption) : null));
  const views = [current, ...data.views.filter((view) => view !== current)];
  const sections = views.filter((view) => view.id !== "confidence").map((view) => {
    const { label, colour } = view.categories[view.codes[b]];
    const bars = view.bars.filter(({ percent }) => percent[b] >= (view.bars.length > 1 ? 1 : 0));
    bars.sort((one, other) => other.percent[b] - one.percent[b]);
    return element("section", {},
      element("h3", {}, element("span", {}, view.title), element("b", {}, swatch(colour), label)),
      ...lines(view.lines), ...bars.map(({ label, percent }) => bar(label, percent[b])));
  });
  const [longitude, latitude] = data.lonlat.slice(2 * b, 2 * b + 2).map((v) => (v / 1e5).toFixed(5));
  return [
    element("h2", {}, `${latitude}, ${longitude}`,
      element("button", { onclick: close, ariaLabel: "Close" }, "×")),
    element("div", { className: "pictures" }, ...figures),
    ...sections,
    element("section", {}, ...lines(data.facts)),
  ];
}
