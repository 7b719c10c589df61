import { useId, useState } from "react";
import { NumberText } from "../../../ui/NumberInput";
import { readNumber } from "../../../ui/numbers";

interface Props {
  label?: string;
  value?: string;
  variant?: string;
  validationErrors?: string[];
  setValue: (value: string) => void;
}

const normalised = (text: string) => readNumber(text).json ?? text;

export function TextField({ label, value, variant, validationErrors: [error] = [], setValue }: Props) {
  const id = useId();
  const [typed, setTyped] = useState("");
  const text = String(value ?? "");
  const control = { id, value: text, onChange: ({ target }: { target: { value: string } }) => setValue(target.value) };
  function takeNumber(next: string) {
    setTyped(next);
    setValue(normalised(next));
  }
  return (
    <div>
      {label && <label htmlFor={id}>{label}</label>}
      {variant === "number" ? (
        <NumberText id={id} text={normalised(typed) === text ? typed : text} onText={takeNumber} />
      ) : variant === "longText" ? (
        <textarea {...control} />
      ) : (
        <input {...control} type={variant === "obscured" ? "password" : "text"} />
      )}
      {error && <span className="fault">{error}</span>}
    </div>
  );
}
