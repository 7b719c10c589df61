/** Builds the standard surfaces as A2UI v0.9 envelopes. */

import { asText, type JsonObject, SUBMIT } from '../wire.js';

export type Envelope = JsonObject;
export type Option =
  | string
  | number
  | { id?: string | number; value?: unknown; title?: string; label?: string; description?: string };

export interface Field {
  name: string;
  value?: unknown;
  type?: string;
  label?: string;
}

/** A mapping of names to values, or a list of fields. */
export type Fields = JsonObject | Field[];

const CATALOG = 'https://a2ui.org/specification/v0_9/catalogs/basic/catalog.json';
const MARKDOWN = /[\\`*[\]<&|~]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|(?<![^\n])[#>]/gu;

export function envelope(kind: string, surfaceId: string, fields: JsonObject = {}): Envelope {
  return { version: 'v0.9', [kind]: { surfaceId, ...fields } };
}

export function envelopes(
  id: string,
  components: JsonObject[],
  value: JsonObject = {},
  sendDataModel = false,
): Envelope[] {
  return [
    envelope('createSurface', id, { catalogId: CATALOG, ...(sendDataModel && { sendDataModel }) }),
    envelope('updateComponents', id, { components }),
    envelope('updateDataModel', id, { path: '/', value }),
  ];
}

export function picker(id: string, prompt: string, options: Option[], multiple = true): Envelope[] {
  if (!options.length) throw new TypeError('A picker needs at least one option.');
  const choice = {
    component: 'ChoicePicker',
    options: options.map(option),
    value: { path: '/selected' },
    variant: multiple ? 'multipleSelection' : 'mutuallyExclusive',
  };
  return submitting(id, [text(prompt), choice], 'selected', []);
}

export function textInput(
  id: string,
  prompt: string,
  label = 'Answer',
  multiline = true,
): Envelope[] {
  const field = textField(label, '/value', multiline ? 'longText' : 'shortText');
  return submitting(id, [text(prompt), field], 'value', '');
}

export function form(id: string, prompt: string, fields: Fields, facts: JsonObject = {}) {
  const listed: Field[] = Array.isArray(fields)
    ? fields
    : Object.entries(fields).map(([name, value]) => ({ name, value }));
  const inputs = listed.map(input);
  const body = [text(prompt), ...captioned(facts), ...inputs.map(({ component }) => component)];
  const values = Object.fromEntries(inputs.map(({ name, start }) => [name, start]));
  return submitting(id, body, 'fields', values);
}

export function confirmation(id: string, prompt: string, facts: JsonObject = {}): Envelope[] {
  const buttons = { Approve: { confirmed: true }, Reject: { confirmed: false } };
  return card(id, [text(prompt), ...captioned(facts)], buttons, {});
}

function captioned(facts: JsonObject): JsonObject[] {
  return Object.entries(facts).flatMap(([label, value]) =>
    value === undefined ? [] : [text(label, 'caption'), text(asText(value))],
  );
}

function submitting(id: string, body: JsonObject[], key: string, value: unknown): Envelope[] {
  return card(id, body, { Submit: { [key]: { path: `/${key}` } } }, { [key]: value });
}

function card(
  requestId: string,
  body: JsonObject[],
  buttons: Record<string, JsonObject>,
  data: JsonObject,
): Envelope[] {
  const parts = body.map((part, n) => ({ id: `part-${n}`, ...part }));
  const components: JsonObject[] = [
    { id: 'root', component: 'Card', child: 'body' },
    { id: 'body', component: 'Column', children: [...parts.map(({ id }) => id), 'buttons'] },
    ...parts,
    {
      id: 'buttons',
      component: 'Row',
      children: Object.keys(buttons).map((_, n) => `button-${n}`),
    },
  ];
  Object.entries(buttons).forEach(([label, context], n) => {
    const [id, child] = [`button-${n}`, `button-${n}-label`];
    const event = { name: SUBMIT, context: { requestId, ...context } };
    const variant = n === 0 ? 'primary' : 'default';
    components.push({ id, component: 'Button', child, variant, action: { event } });
    components.push({ id: child, ...text(label) });
  });
  return envelopes(`hitl-${requestId}`, components, data);
}

/** Builds a Text component, escaping the text because renderers read it as Markdown. */
function text(words: string, variant = 'body'): JsonObject {
  return { component: 'Text', text: words.replace(MARKDOWN, '\\$&'), variant };
}

function textField(label: string, path: string, variant: string): JsonObject {
  return { component: 'TextField', label, value: { path }, variant };
}

function option(given: Option, position: number): JsonObject {
  if (typeof given !== 'object') return { label: asText(given), value: asText(given) };
  const value = asText(given.id ?? given.value ?? position);
  const label = given.title || given.label || value;
  return { label: given.description ? `${label}: ${given.description}` : label, value };
}

function input({ name, value, type, label: given }: Field) {
  const label = given || name;
  const path = `/fields/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`;
  if (type === 'boolean' || typeof value === 'boolean') {
    return { name, start: !!value, component: { component: 'CheckBox', label, value: { path } } };
  }
  const isNumber = type === 'number' || type === 'integer' || typeof value === 'number';
  const component = textField(label, path, isNumber ? 'number' : 'shortText');
  return { name, start: asText(value ?? ''), component };
}
