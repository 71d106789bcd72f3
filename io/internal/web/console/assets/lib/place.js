// Fields that name a place in a partition: one of a few words, an offset or a time.
import { Problem } from './api.js';
import { field, input, select } from './form.js';
import { time } from './format.js';

const hourMillis = 3_600_000;

export function placeFields(label, words) {
  const details = {
    offset: field('Offset', input('offset', { inputmode: 'numeric', value: 0 })),
    time: field('Time', input('time', { type: 'datetime-local', step: 1, value: time(Date.now() - hourMillis).replace(' ', 'T') })),
  };
  const onchange = () => Object.entries(details).forEach(([place, detail]) => (detail.hidden = choice.value !== place));
  const choice = select('place', [...words, ['offset', 'An offset'], ['time', 'A time']], words[0][0], { onchange });
  onchange();
  return [field(label, choice), details.offset, details.time];
}

// placeOf gives it as text, in which an offset keeps all its 64 bits. The time is in the browser's zone.
export function placeOf(values) {
  switch (values.place) {
    case 'offset':
      if (!/^\d+$/.test(values.offset.trim())) throw new Problem(`"${values.offset}" is not an offset`);
      return values.offset.trim();
    case 'time':
      if (Number.isNaN(Date.parse(values.time))) throw new Problem('give a whole date and time');
      return new Date(values.time).toISOString();
    default:
      return values.place;
  }
}
