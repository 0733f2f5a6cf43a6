import { readFileSync } from "node:fs";
import { defineConfig } from "vite";
import { viteSingleFile } from "vite-plugin-singlefile";

// The packages that ship the page must ship the licences of what is bundled into it.
const licences = {
  name: "licences",
  generateBundle() {
    const folders = [...this.getModuleIds()].flatMap((id) => id.match(/\/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
    const texts = [...new Set(folders)]
      .sort()
      .map((folder) => `${folder.split("node_modules/").pop()}\n\n${readFileSync(`${folder}/LICENSE`, "utf8")}`);
    this.emitFile({ type: "asset", fileName: "licences.txt", source: texts.join("\n\n") });
  },
};

// uPlot loads the browser's locale data as it starts, for time zones and number formats that no chart here uses.
const withoutLocales = {
  name: "without-locales",
  transform(code, id) {
    if (!id.endsWith("uPlot.esm.js")) return null;
    return code
      .replace("const localTz = new Intl.DateTimeFormat().resolvedOptions().timeZone", "const localTz = undefined")
      .replace(/const numFormatter = .*/, "const numFormatter = { format: String };");
  },
};

export default defineConfig({
  plugins: [withoutLocales, viteSingleFile(), licences],
  build: { target: "es2022", modulePreload: false, reportCompressedSize: false },
});
