import type { ComponentProps } from "react";

interface Props extends ComponentProps<"button"> {
  kind?: "plain" | "primary" | "danger" | "quiet";
}

export function Button({ kind = "plain", className = "", ...rest }: Props) {
  return <button type="button" className={`button ${kind} ${className}`} {...rest} />;
}
