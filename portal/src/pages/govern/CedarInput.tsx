const TOKENS = /(\/\/.*)|("(?:[^"\\]|\\.)*")|(@\w+)|\b(permit|forbid|when|unless|in|has|like|is|if|then|else|true|false)\b/;
const KINDS = ["", "comment", "string", "annotation", "keyword"];

interface Props {
  id?: string;
  value: string;
  faultyLine?: number;
  onChange: (value: string) => void;
}

/** An ordinary text area with transparent text, laid over a highlighted copy of that text. */
export function CedarInput({ faultyLine, onChange, ...control }: Props) {
  return (
    <div className="cedar">
      <div aria-hidden>
        {control.value.split("\n").map((line, n) => (
          <div key={n} className={n + 1 === faultyLine ? "faulty" : ""}>
            {line.split(TOKENS).map((piece, at) => piece && <span key={at} className={KINDS[at % KINDS.length]}>{piece}</span>)}
          </div>
        ))}
      </div>
      <textarea {...control} required spellCheck={false} autoCapitalize="off" onChange={(event) => onChange(event.target.value)} />
    </div>
  );
}
