// Numbers as people read and write them. Any of them may be a BigInt.
import { Problem } from './api.js';

const whole = new Intl.NumberFormat('en');
const rounded = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });

export const none = '–';
export const count = (n) => (n === null || n === undefined ? none : whole.format(n));
export const compact = (n) => short.format(n);
export const plural = (n, noun, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;
export const sum = (items, of) => items.reduce((total, item) => total + Number(of(item)), 0);

// An offset has no separators, since it is copied more often than read.
export const offset = (n) => String(n ?? none);

const byteUnits = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50 };
const decimalUnits = { kB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12 };
const timeUnits = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function scaled(n, units) {
  if (n === null || n === undefined) return none;
  const [unit, size] = Object.entries(units).findLast(([, size], at) => at === 0 || Number(n) >= size);
  return `${rounded.format(Number(n) / size)} ${unit}`;
}

export const bytes = (n) => scaled(n, byteUnits);
export const rate = (n) => `${bytes(n)}/s`;
export const seconds = (n) => (n === 0 ? '0 s' : scaled(n, { µs: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600, d: 86_400 }));

export function ago(when) {
  const age = Math.round((Date.now() - new Date(when)) / 1000);
  return age > 0 ? `${seconds(age)} ago` : 'just now';
}

// time is in the browser's zone. A producer can set a timestamp that is no date, which is shown as it is.
export function time(when, { millis = false } = {}) {
  const date = new Date(typeof when === 'bigint' ? NaN : when);
  if (Number.isNaN(date.getTime()) || date.getUTCFullYear() > 9998) return String(when);
  if (date.getTime() < 0) return none;
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, millis ? 23 : 19).replace('T', ' ');
}

export const clock = (when) => time(when).slice(11);

// sentence makes one of the API's messages, which begin in lower case. It leaves a leading name such as retention.ms alone.
export const sentence = (text) => text.replace(/^[a-z](?=[a-z']* )/, (c) => c.toUpperCase()).replace(/[^.?]$/, '$&.');

// A quantity is written and read back without loss. Words stand for special values. It needs its unit,
// since a retention of 7 that was meant as days would delete everything.
function quantity(units, more, example) {
  const sizes = new Map(Object.entries({ ...units, ...more }).map(([unit, size]) => [unit.toLowerCase(), BigInt(size)]));
  return (words = {}) => ({
    write(value) {
      const word = Object.keys(words).find((w) => String(words[w]) === String(value).trim());
      if (word || !/^[1-9]\d*$/.test(value)) return word ?? String(value);
      const [unit, size] = Object.entries(units).findLast(([, size]) => BigInt(value) % BigInt(size) === 0n);
      return `${BigInt(value) / BigInt(size)}${unit}`;
    },
    read(text) {
      const plain = text.trim().toLowerCase();
      if (Object.hasOwn(words, plain)) return BigInt(words[plain]);
      const [, digits, fraction = '', unit] = /^(\d+)(?:\.(\d+))?\s*([a-z]*)$/.exec(plain) ?? [];
      if (/^(0|-\d+)$/.test(plain)) return BigInt(plain);
      if (!sizes.has(unit)) throw new Problem(`"${text}" is not ${[example, ...Object.keys(words)].join(', or ')}`);
      return (BigInt(digits + fraction) * sizes.get(unit)) / 10n ** BigInt(fraction.length);
    },
  });
}

export const size = quantity(byteUnits, decimalUnits, 'a size such as 512KiB or 2GiB');
export const duration = quantity(timeUnits, {}, 'a time such as 250ms, 12h or 7d');
export const number = quantity({ '': 1 }, {}, 'a number');
