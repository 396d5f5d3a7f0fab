// Loading what a page shows, and running what its buttons do.

import { useEffect, useState } from "preact/hooks";
import { call } from "./api.js";

/**
 * @template T
 * @typedef {{ data?: T, error?: string, reload: () => void }} Resource
 */

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Reads `target` now, and again every so often while the tab is in view.
 * @param {string | null} target
 * @param {number} [seconds]
 * @returns {Resource<any>}
 */
export function useResource(target, seconds) {
  const [state, setState] = useState(/** @type {{ of?: string, data?: any, error?: string }} */ ({}));
  const [edition, setEdition] = useState(0);
  useEffect(() => {
    if (target === null) return;
    const leaving = new AbortController();
    const { signal } = leaving;
    let timer = 0;
    const again = () => {
      if (seconds && !signal.aborted) timer = setTimeout(() => (document.hidden ? again() : read()), seconds * 1e3);
    };
    const read = async () => {
      try {
        setState({ of: target, data: await call("GET", target, { signal }) });
      } catch (error) {
        if (signal.aborted) return;
        setState((last) => ({ ...(last.of === target && last), of: target, error: messageOf(error) }));
      }
      again();
    };
    read();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [target, edition]);
  return { ...(state.of === target && state), reload: () => setEdition((last) => last + 1) };
}

/**
 * Keeps track of something that the user has set going.
 * @returns {{ isBusy: boolean, error?: string, run: (work: () => Promise<unknown>) => Promise<void> }}
 */
export function useAction() {
  const [state, setState] = useState(/** @type {{ isBusy: boolean, error?: string }} */ ({ isBusy: false }));
  return {
    ...state,
    async run(work) {
      setState({ isBusy: true });
      try {
        await work();
        setState({ isBusy: false });
      } catch (error) {
        setState({ isBusy: false, error: messageOf(error) });
      }
    },
  };
}
