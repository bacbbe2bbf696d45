// What a plan or a controller is to do: the fields that the two share.
import { disclosure, element, hint, row } from "./dom.js";
import { field, group, numberField } from "./form.js";
import { formatNumber } from "./format.js";
import { chosenModel, findModel } from "./models.js";
import { summarise } from "./series.js";
import { latentStates, namesOf, outputNames } from "./systems.js";
import { own, pointerTo } from "./values.js";

/** The system's own value, which stands until another is typed. */
const shown = (value, otherwise) =>
  typeof value === "number" ? formatNumber(value) : typeof value === "string" ? value : otherwise;

export const hasCost = (system) =>
  Boolean(system.running_cost ?? system.terminal_cost ?? system.phases) ||
  system.states.some((state) => state.final !== undefined);

const variableRow = (name, ...fields) => element("div.row.variable", { key: name }, element("b", {}, name), ...fields);

/** A field that is named in full for a screen reader, and by its last word under its variable's name. */
const limitField = (form, name, label, pointer, placeholder, kind = "limit") =>
  field(form, label, pointer, { kind, placeholder, "aria-label": `${name}, ${label.toLowerCase()}` });

/** Set points, and bounds. */
export function goalFields(form, system, open) {
  const latent = latentStates(system);
  const tracked = [
    ...system.states.filter(({ name }) => !latent.includes(name)),
    ...outputNames(system).map((name) => ({ name })),
  ];
  const sides = ({ name, min, max }) => [
    limitField(form, name, "Min", pointerTo("bounds", name, "min"), shown(min, "none")),
    limitField(form, name, "Max", pointerTo("bounds", name, "max"), shown(max, "none")),
  ];
  return disclosure(
    { title: "Goal and limits", open },
    group(
      form,
      { pointer: "/setpoint" },
      tracked.map((variable) =>
        variableRow(
          variable.name,
          limitField(form, variable.name, "Set point", pointerTo("setpoint", variable.name), "none", "number"),
          sides(variable),
        ),
      ),
      system.controls?.map((control) => variableRow(control.name, sides(control))),
    ),
    row(numberField(form, "Weight of moves", "/move_weight", 1, { size: "medium", title: "More is calmer" })),
    hint(
      hasCost(system)
        ? "Set points take the place of the system's costs and targets. Type none to lift a bound."
        : "This system has no cost, so give a set point.",
    ),
  );
}

const SIDES = new Map([
  [">=", "min"],
  ["<=", "max"],
]);

/** An output's bounds, which the daemon writes into a system as constraints. */
const constrained = ({ constraints = [] }, name) =>
  constraints.flatMap((text) => {
    const [left, relation, right, ...more] = String(text).split(" ");
    return left === name && SIDES.has(relation) && more.length === 0 && isFinite(right)
      ? [{ [SIDES.get(relation)]: Number(right) }]
      : [];
  });

/** Where several limits hold together, the tightest on each side. */
function tightest(limits) {
  const on = (side) => summarise(limits.map((limit) => limit[side]));
  return { min: on("min").max, max: on("max").min };
}

/** `{min, max, setpoint}` by name, where a request or else its system has numbers for them. */
export function limitsOf(system, { bounds, setpoint, parameters }) {
  const goalOf = (name) => own(setpoint, name) ?? own({ ...system.parameters, ...parameters }, `${name}_setpoint`);
  const variables = [...system.states, ...(system.controls ?? []), ...outputNames(system).map((name) => ({ name }))];
  return Object.fromEntries(
    variables.map(({ name, min, max }) => [
      name,
      Object.fromEntries(
        Object.entries({
          ...tightest([{ min, max, ...own(bounds, name) }, ...constrained(system, name)]),
          setpoint: goalOf(name),
        }).filter(([, value]) => Number.isFinite(value)),
      ),
    ]),
  );
}

/** `ends` maps each label to the pointer of a map by state, and to the state's member that it overrides. */
export function stateFields(form, system, title, ends) {
  const rowOf = (state) =>
    variableRow(
      state.name,
      Object.entries(ends).map(([label, [pointer, member]]) =>
        limitField(form, state.name, label, pointer + pointerTo(state.name), shown(state[member], "free")),
      ),
    );
  return disclosure(
    { title, open: system.states.some(({ initial }) => initial === undefined) },
    system.states.map(rowOf),
  );
}

/** `prefix` is the pointer of the object that has them. */
export function settingFields(form, system, prefix = "") {
  const fitted = findModel(chosenModel(form))?.parameters;
  const settings = Object.entries({ parameters: { ...system.parameters, ...fitted }, inputs: { ...system.inputs } });
  return row(
    settings.map(([member, values]) =>
      Object.entries(values).map(([name, value]) =>
        numberField(
          form,
          name,
          prefix + pointerTo(member, name),
          shown(value, Array.isArray(value) ? "as fitted" : "free"),
          { kind: "series" },
        ),
      ),
    ),
  );
}

export const hasSettings = (system) => Object.keys({ ...system.parameters, ...system.inputs }).length > 0;

export const measurableNames = (system) =>
  [...namesOf(system.states), ...outputNames(system)].filter((name) => !latentStates(system).includes(name));
