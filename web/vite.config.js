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

export default defineConfig({
  plugins: [viteSingleFile(), licences],
  build: { target: "es2022", modulePreload: false, reportCompressedSize: false },
});
