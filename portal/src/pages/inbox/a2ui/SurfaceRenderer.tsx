import "./a2ui.css";
import { A2uiSurface } from "@a2ui/react/v0_9";
import { MessageProcessor, type A2uiMessage } from "@a2ui/web_core/v0_9";
import { Component, useId, useState, type ReactNode } from "react";
import { Notice } from "../../../ui/states";
import { useUnsaved } from "../../../ui/unsaved";
import { spelledOut } from "../../../ui/Visible";
import { isTooLarge } from "./limits";
import { catalogFor, ExternalResource } from "./catalog";

interface Props {
  /**
   * These are read once, because a question never changes and typed text must survive a refetch.
   */
  envelopes: unknown[];
  onAnswer: (submission: string) => void;
}

function withVisibleLabels(envelopes: unknown[]): A2uiMessage[] {
  const messages = structuredClone(envelopes) as A2uiMessage[];
  const labelled = messages
    .flatMap((message) => ("updateComponents" in message ? message.updateComponents.components : []))
    .flatMap((component) => [component, ...(component.options ?? [])]);
  for (const part of labelled) if (typeof part.label === "string") part.label = spelledOut(part.label);
  return messages;
}

const isRefusal = ({ confirmed, action }: Record<string, unknown>) => confirmed === false || action === "decline" || action === "cancel";

function Surfaces({ envelopes, onAnswer }: Props) {
  const [offered, offer] = useState<string>();
  const id = useId();
  const [isTouched, setTouched] = useState(false);
  useUnsaved(isTouched);
  const [surfaces] = useState(() => {
    const processor = new MessageProcessor([catalogFor(offer)], (action): void => {
      const faulty = document.getElementById(id)?.querySelector<HTMLInputElement>("input:invalid");
      if (faulty && !isRefusal(action.context)) return void faulty.reportValidity();
      onAnswer(JSON.stringify({ action, dataModel: processor.getClientDataModel() }));
    });
    processor.processMessages(withVisibleLabels(envelopes));
    const all = [...processor.model.surfacesMap.values()];
    return isTooLarge(all) ? null : all;
  });
  if (!surfaces) return <Notice tone="bad">This question is too large to draw. Tell its author, or cancel the run.</Notice>;
  return (
    <div id={id} className="stack" onChange={() => setTouched(true)}>
      {surfaces.map((surface) => (
        <A2uiSurface key={surface.id} surface={surface} />
      ))}
      {offered && <ExternalResource what="page" url={offered} />}
    </div>
  );
}

/** An error boundary, so that a surface that breaks the renderer does not break the page. */
export default class SurfaceRenderer extends Component<Props> {
  override state = { isBroken: false };

  static getDerivedStateFromError() {
    return { isBroken: true };
  }

  override render(): ReactNode {
    if (!this.state.isBroken) return <Surfaces {...this.props} />;
    return <Notice tone="bad">This question cannot be drawn. Tell its author, or cancel the run.</Notice>;
  }
}
