// Matches invisible characters and bidirectional controls, except space and newline.
const HIDDEN = /((?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/** Shows text with its invisible characters spelled out, for a person who must decide on it. */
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

/** Works like `Visible`, for places that accept only a string. */
export function spelledOut(text: string): string {
  return text.replace(new RegExp(HIDDEN, "gu"), (character) => `⟨${nameOf(character)}⟩`);
}

function nameOf(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}
