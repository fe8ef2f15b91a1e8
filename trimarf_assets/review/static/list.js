// The rows that pass a filter, fetched a page at a time.

import { get, saved } from "./page.js";

export class List {
  rows = [];
  more = true;
  #loading = null;
  #seen = new Set();
  #after = {};

  constructor(filter) {
    this.filter = filter;
  }

  /** Resolves to the new rows. */
  extend() {
    this.#loading ??= this.#nextPage().finally(() => (this.#loading = null));
    return this.#loading;
  }

  async total() {
    await saved();
    return this.filter.like ? null : get("total", this.filter);
  }

  async #nextPage() {
    if (!this.rows.length) await saved();
    const page = await get("objects", { ...this.filter, ...this.#after });
    const last = page.rows.at(-1);
    if (last) this.#after = { after_rank: last.rank, after_id: last.object_id };
    const fresh = page.rows.filter((row) => !this.#seen.has(row.object_id));
    for (const row of fresh) this.#seen.add(row.object_id);
    this.rows.push(...fresh);
    this.more = page.more;
    return fresh;
  }
}
