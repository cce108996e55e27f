/** Runs jobs one at a time, in the order given. A job's failure is its caller's alone. */
export class Serial {
  #last: Promise<unknown> = Promise.resolve();
  #jobs = 0;

  get isIdle(): boolean {
    return this.#jobs === 0;
  }

  run<T>(job: () => Promise<T> | T): Promise<T> {
    this.#jobs += 1;
    const result = this.#last.then(job).finally(() => (this.#jobs -= 1));
    this.#last = result.catch(() => undefined);
    return result;
  }
}
