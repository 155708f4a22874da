// Bundles src into dist, with the licences of the libraries that went in. With --tests, bundles test into build instead.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const testing = process.argv.includes("--tests");
const common = { bundle: true, format: "esm", outdir: testing ? "build" : "dist" };
rmSync(common.outdir, { recursive: true, force: true });

if (testing) {
  await build({ ...common, entryPoints: ["test/*.test.ts"], platform: "node", external: ["playwright-core"] });
} else {
  const { metafile } = await build({
    ...common,
    entryPoints: [{ in: "src/main.tsx", out: "console" }, "src/index.html", "src/icon.svg"],
    loader: { ".html": "copy", ".svg": "copy" },
    banner: { js: "/* The licences of the bundled libraries are in licenses.txt. */" },
    target: "es2022",
    minify: true,
    metafile: true,
  });
  const libraries = new Set(
    Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/g) ?? []),
  );
  writeFileSync("dist/licenses.txt", [...libraries].sort().map(notice).join("\n\n"));
}

function notice(directory) {
  const { name, version } = JSON.parse(readFileSync(`${directory}/package.json`, "utf8"));
  const file = readdirSync(directory).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file`);
  return `=== ${name} ${version} ===\n\n${readFileSync(`${directory}/${file}`, "utf8").trim()}\n`;
}
