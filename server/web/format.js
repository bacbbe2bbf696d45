// Numbers and times, as people read them.

const NOTHING = "–";

export function formatNumber(value, digits = 5) {
  if (!Number.isFinite(value)) return NOTHING;
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-3 || size >= 1e7) ? rounded.toExponential().replace("+", "") : String(rounded);
}

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const formatDuration = (milliseconds) =>
  milliseconds < 1000 ? `${formatNumber(milliseconds, 3)} ms` : `${formatNumber(milliseconds / 1000, 3)} s`;

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "short", timeStyle: "medium" });
export const formatMoment = (stamp) => MOMENT.format(new Date(stamp));
