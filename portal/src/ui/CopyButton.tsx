import { useMutation } from "@tanstack/react-query";
import { Copy } from "lucide-react";
import { Button } from "./Button";
import { Notice } from "./states";

export function CopyButton({ text }: { text: string }) {
  const copy = useMutation({ mutationFn: () => navigator.clipboard.writeText(text) });
  return (
    <>
      <Button onClick={() => copy.mutate()}>
        <Copy aria-hidden /> {copy.isSuccess ? "Copied" : "Copy"}
      </Button>
      {copy.isError && <Notice tone="warn">The browser did not allow copying. Select the text instead.</Notice>}
    </>
  );
}
