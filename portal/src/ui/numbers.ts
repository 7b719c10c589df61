/** Reads numbers as people type them. A browser's own number input drops the comma of "12,50". */

export type Reading = { json: string; fault?: undefined } | { json?: undefined; fault: string };

const NUMBER = /^(?:\+|(-))?(?=[.,]?\d)(\d*)(?:[.,](\d*))?(e[+-]?\d+)?$/i;
const THOUSANDS_OR_DECIMALS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

/** Returns the number as JSON text with every digit that was typed, or what is wrong with it. */
export function readNumber(typed: string): Reading {
  const text = typed.trim();
  if (THOUSANDS_OR_DECIMALS.test(text)) {
    return { fault: `${text} can be read in two ways. Write ${text.replace(",", "")} or ${text.replace(",", ".")}.` };
  }
  const [all, sign = "", whole = "", decimals, exponent = ""] = NUMBER.exec(text) ?? [];
  if (!all) return { fault: "Enter a number such as 1250 or 12.50, with no thousands separators." };
  return { json: `${sign}${whole.replace(/^0+/, "") || "0"}${decimals ? `.${decimals}` : ""}${exponent}` };
}

const significant = (json: string) => json.replace(/e.*|\D/gi, "").replace(/^0+/, "").replace(/0+$/, "");

/** Whether a JavaScript number holds this value without rounding it. */
export const isExact = (json: string) => isFinite(Number(json)) && significant(json) === significant(String(Number(json)));
