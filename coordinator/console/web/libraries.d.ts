// The types of the bundle libraries.js.
export * from "../libraries/index.js";
