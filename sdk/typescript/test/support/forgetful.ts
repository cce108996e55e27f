// A script that closes and awaits as little as it can: STORE_OR_URL EVENT_TYPE

import { type EventInput, Store } from "turnseal";

const [location = "", type] = process.argv.slice(2);
const store = await (URL.canParse(location) ? Store.connect(location) : Store.open(location));
const turn = await (await store.session("s").lock()).begin("Hello?");
turn.signal.throwIfAborted();
void turn.record({ type, text: "Bye." } as EventInput);
