import { useEffect, useRef } from "react";

const NEAR_PIXELS = 48;

/** Keeps the page scrolled to the bottom as the element grows, unless the user scrolled up. */
export function useAutoScroll() {
  const growing = useRef<HTMLDivElement>(null);
  useEffect(() => {
    let [isFollowing, lastTop] = [true, 0];
    function onScroll() {
      if (document.body.scrollHeight - scrollY - innerHeight < NEAR_PIXELS) isFollowing = true;
      else if (scrollY < lastTop) isFollowing = false;
      lastTop = scrollY;
    }
    // Stop following when the user expands something, so that it does not scroll out of view.
    function onClick({ target }: MouseEvent) {
      if ((target as Element).closest("summary")) isFollowing = false;
    }
    const observer = new ResizeObserver(() => isFollowing && scrollTo({ top: document.body.scrollHeight }));
    if (growing.current) observer.observe(growing.current);
    const listening = new AbortController();
    addEventListener("scroll", onScroll, { signal: listening.signal });
    addEventListener("click", onClick, { signal: listening.signal });
    return () => {
      observer.disconnect();
      listening.abort();
      scrollTo({ top: 0 });
    };
  }, []);
  return growing;
}
