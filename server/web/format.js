// Numbers, times and messages, as people read them.

const NOTHING = "–";

export function formatNumber(value, digits = 5) {
  if (!Number.isFinite(value)) return NOTHING;
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-3 || size >= 1e7) ? rounded.toExponential().replace("+", "") : String(rounded);
}

/** Nothing for what is absent, so that a list of facts leaves it out. */
export const optionalNumber = (value, digits) => (value === undefined ? undefined : formatNumber(value, digits));

/** A run that blew up has no finite figure. */
export const formatFit = (percent) =>
  percent === undefined ? undefined : percent === null ? NOTHING : `${percent.toFixed(1)}%`;

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const formatDuration = (milliseconds) =>
  milliseconds < 1000 ? `${formatNumber(milliseconds, 3)} ms` : `${formatNumber(milliseconds / 1000, 3)} s`;

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "short", timeStyle: "medium" });
export const formatMoment = (stamp) => MOMENT.format(new Date(stamp));

export const sentence = (message) => message.charAt(0).toUpperCase() + message.slice(1);

export const inWords = (identifier) => identifier.replaceAll("_", " ");
