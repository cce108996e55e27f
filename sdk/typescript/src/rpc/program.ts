import { createRequire } from "node:module";

/** The optional dependency that holds turnseal for this system. */
export const PROGRAM_PACKAGE = `@turnseal/${process.platform}-${process.arch}`;

/** The path of the program in that package, if it is installed. */
export function packagedProgram(): string | undefined {
  const name = process.platform === "win32" ? "turnseal.exe" : "turnseal";
  try {
    return createRequire(import.meta.url).resolve(`${PROGRAM_PACKAGE}/bin/${name}`);
  } catch {
    return undefined;
  }
}
