// The page: the map, its legend and filters, and the divider between before and after.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
byId("data").remove();
const outlines = new Outlines(data.outlines);
const number = (value) => value.toLocaleString("en");
const filters = data.facts.filter(({ label }) => data.filters.includes(label));
const shown = new Uint8Array(outlines.count).fill(1);
let view = data.views.find(({ id }) => id === data.first) ?? data.views[0];
let divide = 0.5;
for (const each of data.views) each.hidden = each.categories.map(() => false);
for (const each of filters) each.chosen = -1;

const map = L.map("map", {
  crs: L.CRS.Simple, ...ZOOMS, zoomSnap: 0.25, attributionControl: false, fadeAnimation: false,
});
L.control.scale({ imperial: false }).addTo(map);
const frameBuildings = () => {
  const bounds = outlines.bounds(shown);
  if (bounds) map.fitBounds(bounds, { padding: [12, 12], maxZoom: 3, animate: false });
};
frameBuildings();
map.setMinZoom(map.getZoom() - 4);

const sides = ["before", "after"].map((name) => {
  const isBefore = name === "before", pane = map.createPane(name);
  pane.style.zIndex = 200;
  const look = () => ({
    codes: (isBefore && view.before) || view.codes,
    colours: view.categories.map(({ colour }) => colour),
    shown,
    hollow: byId("hollow").checked,
  });
  const pyramids = ((isBefore && data.before) || data.imagery)?.pyramids ?? [];
  const buildings = new Buildings(outlines, look, name);
  const group = L.layerGroup([...pyramids.map((each, i) => new Imagery(each, i > 0, name)), buildings]);
  return { pane, buildings, group };
});
sides[1].group.addTo(map);

function placeDivider() {
  const split = !byId("swipe").hidden, size = map.getSize();
  const { x, y } = map.containerPointToLayerPoint([0, 0]), at = x + size.x * divide;
  sides[0].pane.style.clip = `rect(${y}px, ${at}px, ${y + size.y}px, ${x}px)`;
  sides[1].pane.style.clip = split ? `rect(${y}px, ${x + size.x}px, ${y + size.y}px, ${at}px)` : "";
  byId("swipe").style.left = `${100 * divide}%`;
  byId("handle").ariaValueNow = Math.round(100 * divide);
}

// From afar the imagery steps back, or its greens and browns would compete with the legend's.
function muteImagery() {
  byId("map").classList.toggle("muted", Math.round(map.getZoom()) < CLOSE && !byId("hollow").checked);
}

function moveDivider(share) {
  divide = Math.min(Math.max(share, 0), 1);
  placeDivider();
}

// Decide what is shown, and count each category among what the other filters let through.
function filter() {
  const others = data.views.filter((each) => each !== view && each.hidden.includes(true));
  const chosen = filters.filter((each) => each.chosen >= 0), counts = view.categories.map(() => 0);
  for (let b = 0; b < outlines.count; b++) {
    const passes = others.every((each) => !each.hidden[each.codes[b]]) &&
      chosen.every((each) => each.codes[b] === each.chosen);
    counts[view.codes[b]] += passes;
    shown[b] = passes && !view.hidden[view.codes[b]];
  }
  const total = counts.reduce((sum, count) => sum + count, 0), visible = shown.reduce((a, b) => a + b, 0);
  for (const row of byId("legend").children) {
    const count = counts[row.dataset.code];
    row.querySelector("b").textContent = number(count);
    row.querySelector("small").textContent =
      count && count < total / 200 ? "<1%" : `${Math.round((100 * count) / (total || 1))}%`;
  }
  const by = others.length ? `, filtered by ${others.map(({ title }) => title.toLowerCase()).join(" and ")}` : "";
  byId("showing").firstChild.textContent = visible === outlines.count
    ? `Showing all ${number(visible)}.` : `Showing ${number(visible)} of ${number(outlines.count)}${by}.`;
  byId("reset").hidden = visible === outlines.count;
  for (const { buildings, group } of sides) if (map.hasLayer(group)) buildings.repaint();
}

function colourBy(chosen) {
  view = chosen;
  data.views.forEach((each, i) => (byId("views").children[i].ariaPressed = each === view));
  byId("legend-title").textContent = view.title;
  const later = data.before && !view.before && view.id !== "change";
  byId("note").textContent = view.note + (later ? " The colours are for the later survey." : "");
  const present = new Set([...new Set(view.codes), ...new Set(view.before)]);
  byId("legend").replaceChildren(...view.categories.flatMap(({ label, colour }, code) => {
    const isScore = view.id.endsWith("_risk") && code < 5;
    if (!present.has(code) && !isScore) return [];
    const onchange = ({ target }) => {
      view.hidden[code] = !target.checked;
      filter();
    };
    const row = element("label", {}, element("input", { type: "checkbox", checked: !view.hidden[code], onchange }),
      swatch(colour), element("span", {}, label), element("b"), element("small"));
    row.dataset.code = code;
    return [row];
  }));
  byId("swipe").hidden = !(data.before || view.before);
  sides[0].group[byId("swipe").hidden ? "removeFrom" : "addTo"](map);
  placeDivider();
  filter();
  select(selected);
}

let selected = -1;
const marker = L.circle([0, 0], { radius: 1, color: "#fff", weight: 3, fill: false, interactive: false, className: "chosen" });

function select(b) {
  selected = b;
  byId("building").hidden = b < 0;
  if (b < 0) return marker.remove();
  byId("hint").hidden = true;
  marker.setLatLng(outlines.middle(b).reverse()).setRadius(outlines.span(b) * 0.7 + 2).addTo(map);
  byId("building").replaceChildren(...describeBuilding(data, outlines, b, view, () => select(-1)));
  byId("building").scrollTop = 0;
}

const pickAt = ({ latlng }) => outlines.pick(latlng.lng, latlng.lat, 6 / 2 ** map.getZoom(), shown);
map.on("click", (event) => {
  select(pickAt(event));
  const covered = selected >= 0 && innerWidth > 800 ? byId("building").offsetWidth + 60 : 0;
  if (covered) map.panInside(marker.getLatLng(), { paddingBottomRight: [covered, 0] });
});
map.on("move resize zoomend", placeDivider);
map.on("zoomend", muteImagery);

byId("views").append(...data.views.map((each) => element("button", { onclick: () => colourBy(each) }, each.title)));
for (const each of filters.filter(({ values }) => values.length > 1)) {
  const options = each.values.map((name, code) => element("option", { value: code }, name));
  options.sort((a, b) => a.text.localeCompare(b.text, undefined, { numeric: true }));
  const onchange = ({ target }) => {
    each.chosen = Number(target.value);
    filter();
    if (each.label === "Zone") frameBuildings();
  };
  const choice = element("select", { onchange }, element("option", { value: -1 }, "Any"), ...options);
  byId("filters").append(element("label", {}, element("span", {}, each.label), choice));
}
byId("reset").onclick = () => {
  for (const each of data.views) each.hidden.fill(false);
  for (const each of filters) each.chosen = -1;
  for (const choice of byId("filters").querySelectorAll("select")) choice.value = -1;
  colourBy(view);
};
byId("hollow").onchange = () => {
  muteImagery();
  filter();
};
for (const link of document.querySelectorAll("a[data-place]")) {
  link.onclick = () => {
    const { column, bounds } = JSON.parse(link.dataset.place);
    colourBy(data.views.find(({ id }) => id === column));
    map.fitBounds(bounds, { padding: [60, 60], maxZoom: CLOSE, animate: false });
  };
}
byId("print").onclick = () => print();
byId("handle").onpointerdown = ({ target, pointerId }) => target.setPointerCapture(pointerId);
byId("handle").onpointermove = ({ target, pointerId, clientX }) => {
  const { left, width } = byId("map").getBoundingClientRect();
  if (target.hasPointerCapture(pointerId)) moveDivider((clientX - left) / width);
};
byId("handle").onkeydown = ({ key }) => moveDivider(divide + ({ ArrowLeft: -0.05, ArrowRight: 0.05 }[key] ?? 0));
addEventListener("keydown", ({ key }) => key === "Escape" && select(-1));
// Paper gets the view that is on the screen, scaled, since new tiles would not load in time.
addEventListener("beforeprint", () => {
  const { x, y } = map.getSize();
  byId("frame").style.cssText = `--width: ${x}px; --height: ${y}px; --scale: ${Math.min(700 / x, 560 / y)}`;
});
muteImagery();
colourBy(view);
