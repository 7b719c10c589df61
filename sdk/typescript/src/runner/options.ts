/** Refuses the options and members that the runner does not have, by name. */

import { PlatformError } from '../errors.js';
import { isObject } from '../wire.js';

/** Maps one of agntz's names to what replaces it here. */
export type Remedies = Record<string, string>;

export function checkOptions(
  subject: string,
  given: unknown,
  known: readonly string[],
  remedies: Remedies = {},
): void {
  if (!isObject(given)) {
    throw new TypeError(`${subject} takes an object, with the options ${known.join(', ')}.`);
  }
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined || known.includes(name)) continue;
    const remedy = Object.hasOwn(remedies, name) ? remedies[name] : undefined;
    throw new TypeError(
      `${subject} has no option \`${name}\`. ${remedy ?? `It has ${known.join(', ')}.`}`,
    );
  }
}

/** Makes each of the members throw when it is read, so that `client.memory?.…` is not skipped. */
export function refuseMembers(target: object, subject: string, remedies: Remedies): void {
  for (const [name, remedy] of Object.entries(remedies)) {
    Object.defineProperty(target, name, {
      get() {
        throw new PlatformError(`${subject}.${name} is not offered. ${remedy}`, 'not_offered');
      },
    });
  }
}
