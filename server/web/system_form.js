// A system's document as a form, and back.
import { button, disclosure, element, hint } from "./dom.js";
import { checkbox, field, group, jsonInput, numberInput, pointerTo, readForm, row, select, setActive,
  textInput } from "./form.js";
import { clearProblems } from "./problems.js";

const STATE_NUMBERS = { initial: "Initial", final: "Final", min: "Min", max: "Max", guess: "Guess", penalty: "Penalty",
  final_penalty: "Final penalty", wraps: "Wraps" };
const CONTROL_NUMBERS = { min: "Min", max: "Max", guess: "Guess", max_rate: "Max rate",
  move_penalty: "Move penalty" };
const ALGEBRAIC_NUMBERS = { min: "Min", max: "Max", guess: "Guess", penalty: "Penalty", wraps: "Wraps" };

// A row's pointers follow from its place and its name, so its `locate(index)` sets them just before it is read.

function variableRow(list, numbers, variable = {}) {
  const inputs = { name: textInput(null, { value: variable.name, required: true }) };
  for (const key of Object.keys(numbers)) inputs[key] = numberInput(null, { value: variable[key] });
  const entries = Object.entries(inputs);
  return {
    name: inputs.name,
    fields: entries.map(([key, input]) => field(numbers[key] ?? "Name", input)),
    locate: (index) => entries.forEach(([key, input]) => (input.dataset.pointer = pointerTo(list, index, key))),
  };
}

function stateRow(state, equation) {
  const { name, fields, locate } = variableRow("states", STATE_NUMBERS, state);
  const dynamics = textInput(null, { value: equation });
  const periodic = checkbox(null, { checked: state?.periodic === true, value: "" });
  return {
    fields: [...fields, field("Periodic", periodic), field("Dynamics", dynamics, "expression.whole")],
    locate(index) {
      locate(index);
      periodic.dataset.pointer = pointerTo("states", index, "periodic");
      dynamics.dataset.pointer = pointerTo("dynamics", name.value);
    },
  };
}

function entryRow(map, isNumber, [key, value] = []) {
  const name = textInput(null, { value: key });
  const input = (isNumber ? numberInput : textInput)(null, { value, required: true });
  return {
    fields: [field("Name", name), isNumber ? field("Value", input) : field("Expression", input, "expression")],
    locate: () => (input.dataset.pointer = pointerTo(map, name.value)),
  };
}

function outputRow([key, given] = []) {
  const name = textInput(null, { value: key });
  const expression = textInput(null, { value: given?.expression ?? given, required: true });
  const wraps = numberInput(null, { value: given?.wraps });
  return {
    fields: [field("Name", name), field("Expression", expression, "expression"), field("Wraps", wraps)],
    locate() {
      expression.dataset.pointer = pointerTo("outputs", name.value, ...(wraps.value.trim() ? ["expression"] : []));
      wraps.dataset.pointer = pointerTo("outputs", name.value, "wraps");
    },
  };
}

/** For a design parameter, the value is its guess. */
function parameterRow([key, given] = []) {
  const isDesign = typeof given === "object";
  const name = textInput(null, { value: key });
  const inputs = { guess: numberInput(null, { value: isDesign ? given.guess : given }),
    min: numberInput(null, { value: given?.min }), max: numberInput(null, { value: given?.max }) };
  const range = group(null, null, field("Min", inputs.min), field("Max", inputs.max));
  const chosen = checkbox(null, { checked: isDesign, value: "", onchange: () => update() });
  const update = () => {
    setActive(range, chosen.checked);
    inputs.guess.required = !chosen.checked;
  };
  update();
  return {
    fields: [field("Name", name), field("Value", inputs.guess), field("A plan chooses it", chosen), range],
    locate() {
      for (const [part, input] of Object.entries(inputs)) {
        input.dataset.pointer = pointerTo("parameters", name.value, ...(chosen.checked ? [part] : []));
      }
      chosen.dataset.design = name.value;
    },
  };
}

function constraintRow(list, item = "") {
  const constraint = textInput(null, { value: item.constraint ?? item, required: true, placeholder: "x^2 + y^2 >= 1" });
  const penalty = numberInput(null, { value: item.penalty, placeholder: "hard" });
  return {
    fields: [field("Constraint", constraint, "expression"), field("Penalty", penalty)],
    locate(index) {
      constraint.dataset.pointer = pointerTo(list, index, ...(penalty.value.trim() ? ["constraint"] : []));
      penalty.dataset.pointer = pointerTo(list, index, "penalty");
    },
  };
}

function equationRow(text = "") {
  const equation = textInput(null, { value: text, required: true, placeholder: "m*a == f" });
  return {
    fields: [field("Equation", equation, "expression")],
    locate: (index) => (equation.dataset.pointer = pointerTo("equations", index)),
  };
}

/** Rows that can be added and removed. Rows left blank are not read. */
function rowList(legend, key, noun, rows, createRow) {
  const list = element(`div.rows.${key}`);
  const edited = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  const append = ({ fields, locate }) => {
    const remove = element("button.remove", { type: "button", "aria-label": `Remove this ${noun}` }, "×");
    const node = Object.assign(row(fields, remove), { locate });
    const label = () => (node.ariaLabel = `${noun} ${node.querySelector("input").value}`);
    node.role = "group";
    node.addEventListener("change", label);
    label();
    remove.addEventListener("click", () => {
      clearProblems(list);
      node.remove();
      add.focus();
      edited();
    });
    list.append(node);
    return node;
  };
  const add = button(`Add ${noun}`, () => append(createRow()).querySelector("input").focus(), "quiet");
  rows.forEach(append);
  return group(legend, pointerTo(key), list, add);
}

function horizonFields(horizon) {
  const isFree = typeof horizon === "object" && horizon !== null;
  const fixed = group(null, null, row(field("Horizon", numberInput("/horizon", { value: isFree ? null : horizon }))));
  const free = group(null, "/horizon", row(["min", "max", "guess"].map((key) =>
    field(`Horizon's ${key}`, numberInput(pointerTo("horizon", key), { value: horizon?.[key] })))));
  const toggle = checkbox(null, { checked: isFree, onchange: () => update() });
  const update = () => {
    setActive(fixed, !toggle.checked);
    setActive(free, toggle.checked);
  };
  update();
  return [fixed, free, field("Free final time", toggle)];
}

export function systemFields(system) {
  const entries = (legend, key, noun, isNumber) => rowList(legend, key, noun,
    Object.entries(system[key] ?? {}).map((entry) => entryRow(key, isNumber, entry)), () => entryRow(key, isNumber));
  const constraints = (legend, key, noun) => rowList(legend, key, noun,
    (system[key] ?? []).map((item) => constraintRow(key, item)), () => constraintRow(key));
  const cost = (label, key) =>
    row(field(label, textInput(pointerTo(key), { value: system[key], placeholder: "0" }), "expression"));
  const controlRow = (control) => variableRow("controls", CONTROL_NUMBERS, control);
  const equations = new Map(Object.entries(system.dynamics ?? {}));
  const description = element("textarea", { "data-pointer": "/description", rows: 1 }, system.description);
  const rare = disclosure("Inputs, outputs and constraints",
    entries("Inputs: measured or forecast, but not chosen", "inputs", "input", true),
    rowList("Outputs: what sensors measure", "outputs", "output", Object.entries(system.outputs ?? {}).map(outputRow),
      outputRow),
    constraints("Constraints along the way", "constraints", "constraint"),
    constraints("Constraints at the end", "terminal_constraints", "terminal constraint"));
  const algebraicRow = (variable) => variableRow("algebraic", ALGEBRAIC_NUMBERS, variable);
  const implicit = disclosure("Implicit equations",
    rowList("Algebraic variables", "algebraic", "algebraic variable", (system.algebraic ?? []).map(algebraicRow),
      algebraicRow),
    rowList("Equations: as many as those variables", "equations", "equation",
      (system.equations ?? []).map(equationRow), equationRow));
  const nested = disclosure("Tables and phases",
    row(field("Tables, as JSON", jsonInput("/tables", system.tables), "wide")),
    row(field("Phases, as JSON, in place of a horizon", jsonInput("/phases", system.phases), "wide")));
  nested.open = Boolean(system.tables || system.phases);
  for (const part of [implicit, rare]) part.open = part.querySelector(".row") !== null;
  return [
    row(field("Name", textInput("/name", { value: system.name, required: true }), "medium"),
      field("Description", description, "wide"),
      field("Time", select("/time", [["", "continuous"], "discrete"], system.time))),
    group(null, "/dynamics",
      rowList("States", "states", "state", (system.states ?? []).map((state) =>
        stateRow(state, equations.get(state.name))), stateRow),
      hint("Dynamics give a state's derivative, or in discrete time its next value. Leave them all empty for a " +
        "network to learn. An empty initial or final value is free, and a penalty makes a limit soft.")),
    rowList("Controls", "controls", "control", (system.controls ?? []).map(controlRow), controlRow),
    rowList("Parameters", "parameters", "parameter", Object.entries(system.parameters ?? {}).map(parameterRow),
      parameterRow),
    entries("Definitions", "definitions", "definition", false),
    group("Objective", null, cost("Running cost", "running_cost"), cost("Terminal cost", "terminal_cost"),
      horizonFields(system.horizon)),
    implicit,
    rare,
    nested,
  ];
}

export function readSystem(root) {
  for (const list of root.querySelectorAll(".rows")) {
    let index = 0;
    for (const node of list.querySelectorAll(".row")) {
      const inputs = [...node.querySelectorAll("input")];
      if (inputs.some((input) => input.value.trim())) node.locate(index++);
      else inputs.forEach((input) => delete input.dataset.pointer);
    }
  }
  const system = readForm(root, { states: [], controls: [], algebraic: [], equations: [], constraints: [],
    terminal_constraints: [] });
  for (const chosen of root.querySelectorAll("[data-design]:checked")) { // it may have no number at all
    if (chosen.dataset.design) (system.parameters ??= Object.create(null))[chosen.dataset.design] ??= {};
  }
  return system;
}
