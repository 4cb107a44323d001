// What the parts of the page share. A part changes it with `set`, and follows it with `watch`.

export const state = {
  overview: null, // The dataset's version and columns.
  status: null, // The counts, and the revision of the pending changes.
  query: { show: "all", search: "", names: {}, ranges: {}, sort: null, descending: false },
  selection: null, // The server's list for that query.
  amounts: null, // The hours in it, and in each range.
  position: null, // Of the open clip in that list, if it is there.
  clip: null, // The open clip, as its row in the list knows it. This changes at once, ahead of the server.
  details: null, // The rest about that clip, which comes a moment later.
};

const watchers = [];

export function watch(keys, watcher) {
  watchers.push({ keys, watcher });
}

export function set(changes) {
  Object.assign(state, changes);
  for (const { keys, watcher } of watchers) {
    if (keys.some((key) => key in changes)) watcher();
  }
}

export const setQuery = (changes) => set({ query: { ...state.query, ...changes } });

/** One of the query's `names` or `ranges`. Null takes it out. */
export function setFilter(kind, key, wanted) {
  const others = Object.entries(state.query[kind]).filter(([other]) => other !== key);
  setQuery({ [kind]: Object.fromEntries(wanted === null ? others : [...others, [key, wanted]]) });
}

export const canWrite = () => !state.overview.whyReadOnly;

/** What this tab keeps over a reload, for each dataset. */
export const remembered = {
  get: (name) => JSON.parse(sessionStorage.getItem(`${state.overview.journal}.${name}`)),
  set: (name, value) => sessionStorage.setItem(`${state.overview.journal}.${name}`, JSON.stringify(value)),
};
