/** Checks that one response's events come in the order that AG-UI requires. */

import type { JsonObject } from '../wire.js';
import { ensure, type Event } from './segments.js';

const SPANS = { TEXT_MESSAGE: 'messageId', TOOL_CALL: 'toolCallId' };
const TEXT_FIELDS = new Map([
  ['RUN_FINISHED', ['threadId', 'runId']],
  ['RUN_ERROR', ['message']],
  ['TEXT_MESSAGE_START', ['messageId']],
  ['TEXT_MESSAGE_CONTENT', ['messageId', 'delta']],
  ['TOOL_CALL_START', ['toolCallId', 'toolCallName']],
  ['TOOL_CALL_ARGS', ['toolCallId', 'delta']],
  ['TOOL_CALL_RESULT', ['toolCallId']],
  ['CUSTOM', ['name']],
]);

export function checkOrder(events: Event[], sent: JsonObject): void {
  for (const event of events) {
    for (const name of TEXT_FIELDS.get(event.type) ?? []) {
      ensure(typeof event[name] === 'string', `${event.type} has no \`${name}\`.`);
    }
  }
  const [first, last] = [events.at(0), events.at(-1)];
  ensure(first && last, 'The stream held no events.');
  if (events.length === 1 && first.type === 'RUN_ERROR') return;
  ensure(first.type === 'RUN_STARTED', `The first event is ${first.type}, not RUN_STARTED.`);
  ensure(!events.slice(1).some(({ type }) => type === 'RUN_STARTED'), 'RUN_STARTED came twice.');
  ensure(!events.slice(0, -1).some(isEnding), `${last.type} came after the run had ended.`);
  ensure(isEnding(last), 'The stream ended before RUN_FINISHED.');
  for (const key of ['threadId', 'runId']) {
    ensure(first[key] === sent[key], `RUN_STARTED does not repeat the request's ${key}.`);
  }
  for (const [span, key] of Object.entries(SPANS)) {
    const isWhole = !unended(events, span, key).size;
    ensure(isWhole || last.type === 'RUN_ERROR', `RUN_FINISHED came before ${span}_END.`);
  }
}

function isEnding({ type }: Event): boolean {
  return type === 'RUN_FINISHED' || type === 'RUN_ERROR';
}

function unended(events: Event[], span: string, key: string): Set<string> {
  const open = new Set<string>();
  for (const event of events) {
    const [type, id] = [event.type, String(event[key])];
    if (type === `${span}_START`) {
      ensure(!open.has(id), `${type} came twice for '${id}'.`);
      open.add(id);
    } else if ([`${span}_CONTENT`, `${span}_ARGS`, `${span}_END`].includes(type)) {
      ensure(open.has(id), `${type} for '${id}' came outside ${span}_START and ${span}_END.`);
      if (type === `${span}_END`) open.delete(id);
    }
  }
  return open;
}
