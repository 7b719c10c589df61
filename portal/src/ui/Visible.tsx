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
            U+{piece.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}
          </span>
        ),
      )}
    </bdi>
  );
}
