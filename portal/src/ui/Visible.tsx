// Characters that have no ink or turn the direction of writing. A space and a new line are fine.
const HIDDEN = /((?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/** Text that someone decides on, with nothing in it that they cannot see. */
export function Visible({ text }: { text: string }) {
  return (
    <bdi>
      {text.split(HIDDEN).map((piece, n) =>
        n % 2 === 0 ? (
          piece
        ) : (
          <span key={n} className="hidden-character" title="An invisible character">
            {nameOf(piece)}
          </span>
        ),
      )}
    </bdi>
  );
}

/** The same, for a place that takes only a string. */
export function spelledOut(text: string): string {
  return text.replace(new RegExp(HIDDEN, "gu"), (character) => `⟨${nameOf(character)}⟩`);
}

function nameOf(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}
