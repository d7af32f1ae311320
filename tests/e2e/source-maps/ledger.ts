// Each `stall()` holds the loop for a moment, from a different form of function.
import { stall, viaDependency } from 'dep';

const kept: unknown[] = [];
function declared(count: number): void { kept.push('日本語😀', count); stall(); }
async function resumed<T>(value: T) { await value; stall(); }
const arrow = (count: number) => stall() + count;
class Ledger {
  field = () => stall() + 1;
  constructor() { stall(); }
  method() { this.#hidden(); }
  get size() { return stall() + 1; }
  #hidden() { stall(); }
}
function first() { const helperOne = () => stall() + 1; kept.push(helperOne); helperOne(); }
function second() { const helperTwo = () => stall() + 1; kept.push(helperTwo); helperTwo(); }

let ledger: Ledger;
const steps = [
  declared, resumed, arrow, first, second, viaDependency,
  () => (ledger = new Ledger()), () => ledger.field(), () => ledger.method(), () => kept.push(ledger.size),
];
function next() {
  steps.shift()?.(1);
  if (steps.length > 0) setTimeout(next, 5);
}
setTimeout(next, 5);
