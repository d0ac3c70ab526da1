// One answer for each building and target: a class, false for "can't tell", or null for none yet.
const { buildings, targets, keys } = data;
const steps = buildings.length * targets.length;
const memory = `roofsight-${data.id}`;
const element = (id) => document.getElementById(id);
let answers = Array(steps).fill(null);
let unsaved = false;
try {
  answers = JSON.parse(localStorage.getItem(memory)) ?? answers;
} catch {
  // A browser may forbid storage to local files. The warning on leaving still guards the work.
}
let step = Math.max(answers.indexOf(null), 0);

const answersOf = (number) => answers.slice(number * targets.length, (number + 1) * targets.length);
const isDone = (number) => !answersOf(number).includes(null);

function choice(key, label, answer) {
  const button = document.createElement("button");
  const cap = document.createElement("kbd");
  cap.textContent = key;
  button.append(cap, label);
  button.setAttribute("aria-pressed", answers[step] === answer);
  button.onclick = () => give(answer);
  return button;
}

function thumbnail(number, here) {
  const picture = new Image();
  picture.src = buildings[number].picture;
  picture.alt = `Building ${number + 1}`;
  picture.className = number === here ? "here" : isDone(number) ? "done" : "";
  picture.onclick = () => go(number * targets.length);
  return picture;
}

function go(to) {
  step = Math.min(Math.max(to, 0), steps - 1);
  const number = Math.floor(step / targets.length);
  const building = buildings[number];
  const [target, classes] = targets[step % targets.length];
  const numbers = [...buildings.keys()];
  const done = numbers.filter(isDone).length;
  const first = Math.max(Math.min(number - 5, buildings.length - 12), 0);
  element("picture").src = building.picture;
  element("outline").setAttribute("d", building.outline);
  element("caption").textContent = `Building ${number + 1}: ${building.span || "no picture"}`;
  element("question").textContent = target;
  element("hint").textContent = building.hint;
  element("progress").textContent =
    `${done} of ${buildings.length} done` + (unsaved ? ", not saved" : "");
  element("choices").replaceChildren(
    ...classes.map((name, index) => choice(keys[index] ?? "", name, name)),
    choice("0", "can't tell", false),
  );
  element("strip").replaceChildren(
    ...numbers.slice(first, first + 12).map((each) => thumbnail(each, number)),
  );
}

function give(answer) {
  answers[step] = answer;
  unsaved = true;
  try {
    localStorage.setItem(memory, JSON.stringify(answers));
  } catch {
    // As above.
  }
  go(answer === null ? step : step + 1);
}

function save() {
  const features = buildings.map(({ feature }, number) => {
    const own = answersOf(number);
    const labels = Object.fromEntries(targets.map(([target], i) => [target, own[i] || null]));
    const review_note = own.includes(false) ? "can't tell" : null;
    return { ...feature, properties: { ...feature.properties, ...labels, review_note } };
  });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify({ type: "FeatureCollection", features })]));
  link.download = data.file;
  link.click();
  unsaved = false;
  go(step);
}

document.onkeydown = (event) => {
  // A key that is held down must not label one building after another.
  const isRepeat = event.repeat && !event.key.startsWith("Arrow");
  if (event.ctrlKey || event.metaKey || event.altKey || isRepeat) return;
  // By its place, since some keyboards need Shift for a digit.
  const key = /^Digit\d$/.test(event.code) ? event.code.at(-1) : event.key.toLowerCase();
  const named = key.length === 1 && targets[step % targets.length][1][keys.indexOf(key)];
  if (named) give(named);
  else if (key === "0" || key === "x") give(false);
  else if (key === "delete" || key === "backspace") give(null);
  else if (key === "arrowleft") go(step - 1);
  else if (key === "arrowright") go(step + 1);
  else if (key === "s") save();
  else return;
  event.preventDefault();
};
element("save").onclick = save;
window.onbeforeunload = (event) => (unsaved ? event.preventDefault() : undefined);
go(step);
