export { TurnsealSession } from "./session.js";
export { TurnsealTracingProcessor } from "./tracing.js";
