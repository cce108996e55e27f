import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { Store } from "turnseal";
import { TurnsealSaver } from "turnseal/langgraph";
import { scratchFolder } from "./support/scratch.js";

const stores = new Map<TurnsealSaver, Store>();
const initializer = {
  checkpointerName: "TurnsealSaver",
  async createCheckpointer() {
    const store = await Store.open(scratchFolder());
    const saver = new TurnsealSaver(store);
    stores.set(saver, store);
    return saver;
  },
  destroyCheckpointer: (saver: TurnsealSaver) => stores.get(saver)?.close(),
};

validate(initializer);
deltaChannelHistoryTests(initializer);
