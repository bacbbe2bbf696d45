// From what is typed to JSON, by the kind of a field. A parser throws words for the person who typed.

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const WITH_COMMA = /^[+-]?\d+,\d+$/;

function number(text) {
  if (NUMBER.test(text) && Number.isFinite(Number(text))) return Number(text);
  throw new Error(
    WITH_COMMA.test(text)
      ? `write ${text.replace(",", ".")} with a decimal point, or ${text.replace(",", "")} without a separator`
      : `'${text}' is not a number; write one such as 2.5 or 1e-3`,
  );
}

const isBracketed = (text) => /^[[{]/.test(text);

function json(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`this is not JSON (${error.message})`);
  }
}

// Only brackets make a number into a series, lest a decimal comma do so unseen.
const series = (text) => (isBracketed(text) ? json(text) : number(text));

export const PARSERS = {
  text: (text) => text,
  number,
  series,
  json,
  list: (text) =>
    text
      .replace(/^\[|\]$/g, "")
      .split(",")
      .map((item) => number(item.trim())),
  /** A start, target or bound that may be lifted. */
  limit: (text) => (/^(free|none)$/i.test(text) ? null : series(text)),
  formula: (text) => (NUMBER.test(text) || WITH_COMMA.test(text) ? number(text) : text),
};

/** The text that parses to this value. */
export function textOf(value, kind) {
  if (value === undefined) return "";
  if (kind === "json") return JSON.stringify(value);
  if (kind === "list") return value.join(", ");
  return value === null ? "none" : typeof value === "object" ? JSON.stringify(value) : String(value);
}

export const wordsOf = (expression) => expression.split(/[^\p{L}\p{N}_]+/u);

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** A member that the user may have named, such as `constructor`. */
export const own = (object, name) => (object && Object.hasOwn(object, name) ? object[name] : undefined);

export const pointerTo = (...keys) =>
  keys.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

export const keysOf = (pointer) =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
