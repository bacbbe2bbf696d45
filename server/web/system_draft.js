// A system while it is edited: as a form, or as JSON if it has anything that the form could not show.
import { Unfit, leaf, line, list, map, numberOrRange, record } from "./shapes.js";
import { newForm } from "./state.js";
import { isObject, own, pointerTo } from "./values.js";

const number = (label, rare = false) => leaf(label, "number", { rare });
const flag = (label) => leaf(label, "flag", { rare: true });
const expression = (label, options) => leaf(label, "text", { size: "expression", ...options });
const choice = (label, [first, ...others]) =>
  leaf(label, "text", { choices: [["", first], ...others], size: "medium" });
const limit = (label) => ({ ...leaf(label, "limit", { placeholder: "as is" }), keepsNull: true });

const NAME = leaf("Name", "text", { size: "medium" });
const BOUNDS = { min: number("Min"), max: number("Max") };
const GUESS = leaf("Guess", "series", { rare: true, title: "A number, or [start, end]" });
const WRAPS = number("Wraps at", true);
const PENALTY = number("Penalty on bounds", true);
const CONSTRAINT = record(
  { constraint: expression("Constraint"), penalty: number("Penalty") },
  { short: "constraint" },
);

const STATE = record({
  name: NAME,
  initial: leaf("Initial", "formula"),
  final: number("Final"),
  ...BOUNDS,
  // It is shown with its state, so that it follows a change of name.
  rate: { ...expression("Dynamics"), pointerOf: ({ members }) => pointerTo("dynamics", members.name.text.trim()) },
  guess: GUESS,
  penalty: PENALTY,
  final_penalty: number("Penalty on final", true),
  wraps: WRAPS,
  periodic: flag("Periodic"),
  hidden: flag("Hidden"),
});

const CONTROL = record({
  name: NAME,
  ...BOUNDS,
  guess: GUESS,
  max_rate: number("Max rate", true),
  move_penalty: number("Move penalty", true),
  values: leaf("Only these values", "list", { rare: true, size: "medium" }),
  min_dwell: number("Min dwell", true),
});

const TABLE = record({
  interpolation: choice("Interpolation", ["cubic", "linear", "zero"]),
  periodic: leaf("Periodic", "json", { placeholder: "false" }),
  axes: leaf("Axes", "json", { size: "whole", lines: 1, placeholder: "[[0, 1, 2]]" }),
  values: leaf("Values", "json", { size: "whole", lines: 1, placeholder: "[0, 5, 7]" }),
});

const RARE = { rare: true };
const PHASE = record({
  name: NAME,
  duration: numberOrRange("Duration", "Free duration"),
  steps: number("Steps", true),
  running_cost: expression("Its running cost", RARE),
  parameters: map("Its parameters", "value", number("Value"), RARE),
  dynamics: map("Its dynamics", "rate", expression("Rate"), RARE),
  bounds: map("Its bounds", "bound", record({ min: limit("Min"), max: limit("Max") }), RARE),
  constraints: list("Its constraints", "constraint", CONSTRAINT, RARE),
  terminal_constraints: list("At its end", "terminal constraint", CONSTRAINT, RARE),
  jump: map("Jumps at its end", "jump", expression("New value"), RARE),
});

export const SYSTEM = record({
  name: leaf("System's name", "text", { size: "medium" }),
  time: choice("Time", ["continuous", "discrete"]),
  description: leaf("Description", "text", { size: "wide", lines: 1 }),
  states: list("States", "state", STATE),
  controls: list("Controls", "control", CONTROL),
  parameters: map("Parameters", "parameter", numberOrRange("Value", "Free")),
  inputs: map("Inputs", "input", number("Default")),
  definitions: map("Definitions", "definition", expression("Expression")),
  outputs: map(
    "Outputs",
    "output",
    record({ expression: expression("Expression"), wraps: WRAPS, learned: flag("Learned") }, { short: "expression" }),
  ),
  running_cost: line(expression("Running cost")),
  terminal_cost: line(expression("Terminal cost")),
  horizon: line(numberOrRange("Horizon", "Free final time")),
  constraints: list("Constraints", "constraint", CONSTRAINT),
  terminal_constraints: list("Terminal constraints", "terminal constraint", CONSTRAINT),
  tables: map("Tables", "table", TABLE),
  functions: map("Unknown functions", "unknown function", record({ arguments: number("Arguments") })),
  algebraic: list(
    "Algebraic variables",
    "algebraic variable",
    record({ name: NAME, ...BOUNDS, guess: number("Guess"), penalty: PENALTY, wraps: WRAPS }),
  ),
  equations: list("Implicit equations", "implicit equation", expression("Equation")),
  phases: list("Phases", "phase", PHASE),
});

/** The form's draft, or null. */
export function draftOf(system) {
  if (!isObject(system) || !Array.isArray(system.states)) return null;
  const { id, dynamics, time, ...rest } = system;
  const names = system.states.map((state) => state?.name);
  if (!isObject(dynamics ?? {}) || Object.keys(dynamics ?? {}).some((name) => !names.includes(name))) return null;
  if (!system.states.every((state) => isObject(state) && !Object.hasOwn(state, "rate"))) return null;
  try {
    return SYSTEM.open({
      ...rest,
      time: time === "continuous" ? undefined : time,
      states: system.states.map((state) => ({ ...state, rate: own(dynamics, state.name) })),
    });
  } catch (error) {
    if (error instanceof Unfit) return null;
    throw error;
  }
}

export const asJson = ({ id, ...system }) => JSON.stringify(system, null, 2);

/** `stored` is the system that a save replaces, as it was read. Without one, the editor begins unsaved. */
export function newEditor(stored, system = stored.document) {
  const named = stored?.builtIn ? { ...system, name: `${stored.id}_copy` } : system;
  const editor = { stored, draft: draftOf(named), json: { text: asJson(named) }, edits: stored ? 0 : 1, savedEdits: 0 };
  editor.form = { ...newForm(), onEdit: () => editor.edits++ };
  return editor;
}

export const isUnsaved = (editor) => Boolean(editor) && editor.edits !== editor.savedEdits;
