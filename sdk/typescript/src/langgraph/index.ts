export { TurnsealSaver } from "./saver.js";
