import { useEffect, useRef } from "react";

const NEAR_PIXELS = 48;

/** Keeps the page at its end while the element grows, unless the reader has scrolled up. */
export function useStayAtEnd() {
  const growing = useRef<HTMLDivElement>(null);
  useEffect(() => {
    let [isFollowing, lastTop] = [true, 0];
    function onScroll() {
      if (document.body.scrollHeight - scrollY - innerHeight < NEAR_PIXELS) isFollowing = true;
      else if (scrollY < lastTop) isFollowing = false;
      lastTop = scrollY;
    }
    // What someone opens in order to read it must not be scrolled away from them.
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
