// Numbers as people read them.

const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const value = (number) => (Number.isInteger(number) ? count(number) : significant.format(number));

export function duration(seconds) {
  if (seconds >= 3600) return `${(seconds / 3600).toFixed(2)} h`;
  return seconds >= 60 ? `${(seconds / 60).toFixed(1)} min` : `${seconds.toFixed(1)} s`;
}

export const amount = ({ clips, seconds }) => `${counted(clips, "clip")}, ${duration(seconds)}`;
